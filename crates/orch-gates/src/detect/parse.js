// Parses the files named on stdin. This text is put in single quotes, so it can hold none.
const { readFileSync } = require("fs");
const { spawnSync } = require("child_process");
const { compileFunction, SourceTextModule } = require("vm");

function errorOf(parse) {
  try {
    parse();
  } catch (error) {
    return error;
  }
}

for (const path of readFileSync(0, "utf8").split("\0").slice(0, -1)) {
  const source = readFileSync(path, "utf8").replace(/^\uFEFF?(#!.*)?/, "");
  const asScript = errorOf(() => compileFunction(source, [], { filename: path }));
  const asModule = asScript && errorOf(() => new SourceTextModule(source));
  if (!asModule) continue;

  // Only the command line tells where in a module the error is.
  const type = /^\s*(import|export)\s/m.test(source) ? "module" : "commonjs";
  const check = spawnSync(process.execPath, ["--check", "--input-type=" + type], { input: source });
  const place = String(check.stderr).split("\n    at ")[0].replace("[stdin]", () => path);
  console.log(place || path + ": " + asModule);
  process.exitCode = 1;
}
