// SPDX-License-Identifier: GPL-2.0
// Usage: node engine.js FOLDER
//
// Runs the web worker that holds Perfetto's trace processor, with standard input and output as
// its message port.
'use strict';
const fs = require('fs');
const path = require('path');
const vm = require('vm');

const read = name => fs.readFileSync(path.join(process.argv[2], name));

class FileRequest {
  open(method, name) {
    this.response = read(name);
  }

  send() {}
}

const worker = {
  console: new console.Console(process.stderr),
  importScripts() {},
  location: {href: ''},
  XMLHttpRequest: FileRequest,
  performance,
  setTimeout,
  TextDecoder,
  Uint8Array,
};
worker.self = worker;
vm.runInNewContext(read('engine_bundle.js').toString(), worker);

setImmediate(() => {
  const port = {postMessage: reply => process.stdout.write(reply)};

  worker.onmessage({data: port});
  process.stdin.on('data', data => port.onmessage({data}));
});
