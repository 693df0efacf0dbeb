import { defineJob, MapOnlyMapper, text } from "shardline";

class Secretive extends MapOnlyMapper<string, string> {
  #lines = 0;

  map() {
    this.emit(String(++this.#lines));
  }
}

export default defineJob({ name: "secretive", input: text(), mapper: Secretive, output: text() });
