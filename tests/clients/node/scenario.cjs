// Prints what node-postgres sees of the server whose URL is the argument.

const pg = require("pg");

const show = (value) => console.log(JSON.stringify(value));
const failure = (query) =>
  query.catch(({ code, position, schema, table, constraint }) => ({ code, position, schema, table, constraint }));

async function main(connectionString) {
  const client = new pg.Client({ connectionString, statement_timeout: 600000, application_name: "node" });
  await client.connect();
  show((await client.query("SELECT current_setting('statement_timeout'), current_user")).rows);

  await client.query(`CREATE TABLE node_values (
    id int PRIMARY KEY, big bigint, price numeric(6, 2), tags text[], grid int[], doc jsonb, at timestamptz,
    span interval, raw bytea, ok bool)`);
  const values = [2 ** 40, 1.005, ['a "b"', null], [[1], [2]], { a: [1, "é"] }, new Date(1e12), "1 day 2 s"];
  const text = "INSERT INTO node_values VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) RETURNING *";
  const insert = (id) => client.query({ name: "insert", text, values: [id, ...values, Buffer.from([0, 255]), true] });
  for (const id of [1, 2]) {
    const { command, rowCount, rows, fields } = await insert(id);
    show([command, rowCount, rows, fields.map((field) => [field.columnID, field.dataTypeID, field.dataTypeModifier])]);
  }
  show(await failure(insert(1)));
  show(await failure(client.query("SELECT id, missing FROM node_values")));
  show((await client.query("SELECT id FROM node_values WHERE id = ANY ($1) LIMIT $2", [[2, 3], 5])).rows);
  show((await client.query("SELECT 1 AS a; SELECT 2 AS b")).map((result) => result.rows));
  show((await client.query("-- ping")).command);

  // A row limit repeats Execute outside any BEGIN.
  show((await client.query({ text: "SELECT generate_series(1, $1::int) AS n", values: [25], rows: 10 })).rows);
  await client.end();
}

main(process.argv[2]);
