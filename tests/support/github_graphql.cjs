// Reads [{query, variables, data}], and prints what each query gives on GitHub's schema and that data.
const { readFileSync } = require("node:fs");
const { buildClientSchema, graphqlSync } = require("graphql");

const published = JSON.parse(readFileSync("@octokit/graphql-schema/schema.json"));
const schema = buildClientSchema(published, { assumeValid: true });
const results = JSON.parse(readFileSync(0)).map(({ query, variables, data }) =>
  graphqlSync({ schema, source: query, variableValues: variables, rootValue: data, typeResolver: () => "User" }),
);
console.log(JSON.stringify(results));
