// Prints, as JSON, where a file departs from the SARIF 2.1.0 schema.
//
//   node validate.cjs FILE
"use strict";

const { readFileSync } = require("node:fs");
const Ajv = require("ajv");

const ajv = new Ajv({ schemaId: "auto", allErrors: true, format: "full" });
ajv.addMetaSchema(require("ajv/lib/refs/json-schema-draft-04.json"));
const validate = ajv.compile(require("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"));

validate(JSON.parse(readFileSync(process.argv[2], "utf8")));
console.log(JSON.stringify(validate.errors ?? []));
