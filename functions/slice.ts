import { readDeployment } from "../src/functions/deployment.js";
import { giveSmallHeapRoom } from "../src/functions/heap-room.js";
import { createSliceHandler, type SliceHandler } from "../src/functions/slice-handler.js";

giveSmallHeapRoom();

export const handler: SliceHandler = createSliceHandler(readDeployment());
