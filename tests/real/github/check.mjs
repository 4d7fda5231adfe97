// Checks API traffic against GitHub's OpenAPI file and GraphQL schema.
//
//   node check.mjs FOLDER_WITH_NODE_MODULES < exchanges.json
//
// Prints {"operations": [...], "problems": [...]}.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(`${process.argv[2]}/`);
const Ajv = require("ajv");
const graphql = require("graphql");
const packaged = (path) => JSON.parse(readFileSync(`${process.argv[2]}/node_modules/@octokit/${path}`));

const spec = packaged("openapi/generated/api.github.com.json");
const schema = graphql.buildClientSchema(packaged("graphql-schema/schema.json"));
const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false, allErrors: true });

// OpenAPI 3.0 says `nullable` where JSON Schema has a type for null.
function toJsonSchema(node) {
  if (Array.isArray(node)) return node.map(toJsonSchema);
  if (typeof node !== "object" || node === null) return node;
  const { nullable, example, examples, ...rest } = node;
  const plain = Object.fromEntries(Object.entries(rest).map(([key, value]) => [key, toJsonSchema(value)]));
  if (typeof plain.$ref === "string") plain.$ref = plain.$ref.replace("#/components/schemas", "spec#/definitions");
  return nullable === true ? { anyOf: [plain, { type: "null" }] } : plain;
}
ajv.addSchema({ definitions: toJsonSchema(spec.components.schemas) }, "spec");

const resolve = (node) => (node?.$ref ? node.$ref.split("/").slice(1).reduce((at, key) => at[key], spec) : node);
const jsonOf = (node) => resolve(node)?.content?.["application/json"]?.schema;

const validators = new Map();
function* mismatches(what, shape, value) {
  if (!validators.has(shape)) validators.set(shape, ajv.compile(toJsonSchema(shape)));
  const validate = validators.get(shape);
  if (!validate(value)) yield `${what}: ${ajv.errorsText(validate.errors)}`;
}

// The spec lets a request carry any other field, which would hide a misspelt one.
function* unknownFields(shape, value) {
  shape = resolve(shape);
  if (Array.isArray(value)) for (const item of value) yield* unknownFields(shape.items, item);
  else if (typeof value === "object" && value !== null)
    for (const [name, field] of Object.entries(value))
      if (shape.properties?.[name]) yield* unknownFields(shape.properties[name], field);
      else yield `request: unknown field ${name}`;
}

// Only a branch's name may hold slashes. Of the templates that fit, the most literal wins.
const routes = Object.entries(spec.paths)
  .map(([template, methods]) => ({
    pattern: new RegExp(`^${template.replace("{branch}", ".+").replace(/\{.*?\}/g, "[^/]+")}$`),
    literal: template.replace(/\{.*?\}/g, "").length,
    methods,
  }))
  .sort((a, b) => b.literal - a.literal);

const operations = new Set();

function* checkRest({ method, path, query, body, status, reply }) {
  const plain = path.replace(/^\/api\/v3/, "").replace(/^\/repositories\/\d+/, "/repos/owner/name");
  const fits = (route) => route.pattern.test(plain) && route.methods[method.toLowerCase()];
  const operation = routes.find(fits)?.methods[method.toLowerCase()];
  if (!operation) return yield "no such operation";

  const parameters = (operation.parameters ?? []).map((parameter) => resolve(parameter).name);
  for (const name of new URLSearchParams(query).keys())
    if (!parameters.includes(name)) yield `unknown parameter ${name}`;
  if (body !== null) {
    yield* mismatches("request", jsonOf(operation.requestBody), body);
    yield* unknownFields(jsonOf(operation.requestBody), body);
  }

  // The spec lists only some of the errors that an operation can give.
  const response = operation.responses[status];
  if (status < 300 && !response) yield `status ${status} is not in the spec`;
  if (status < 400) operations.add(operation.operationId);
  if (reply !== null && jsonOf(response)) yield* mismatches("reply", jsonOf(response), JSON.parse(reply));
}

// Running the query over the reply shows whether the reply has the schema's types.
function* checkGraphql({ body, reply }) {
  const document = graphql.parse(body.query);
  const invalid = graphql.validate(schema, document);
  if (invalid.length > 0) return yield* invalid.map(String);
  const { data } = JSON.parse(reply);
  if (data === null) return;
  Object.keys(data).forEach((field) => operations.add(`graphql/${field}`));
  const typeResolver = () => "User";
  const result = graphql.executeSync({ schema, document, rootValue: data, variableValues: body.variables, typeResolver });
  yield* (result.errors ?? []).map(String);
}

const problems = JSON.parse(readFileSync(0)).flatMap((exchange) => {
  const check = exchange.path.endsWith("/graphql") ? checkGraphql : checkRest;
  return [...check(exchange)].map((problem) => `${exchange.method} ${exchange.path}: ${problem}`);
});
console.log(JSON.stringify({ operations: [...operations].sort(), problems }));
