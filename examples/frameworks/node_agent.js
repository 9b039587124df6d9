// OpenAI's Node client and a loop. It reads the question on standard input, and prints its answer.
const { readFileSync } = require("node:fs");
const { OpenAI } = require("openai");

const INSTRUCTIONS = "You help the customers of a shop. Look an order up before you answer. Refund only a lost order.";
const ORDERS = { A17: "shipped on Monday", B02: "lost in the post" };
const functions = {
  get_order: ({ order }) => ORDERS[order] ?? "no such order",
  refund: ({ order }) => `refunded ${order}`,
};
const parameters = { type: "object", properties: { order: { type: "string" } }, required: ["order"] };
const tools = Object.keys(functions).map((name) => ({ type: "function", function: { name, parameters } }));

async function answer(question) {
  const client = new OpenAI({ maxRetries: 0 });
  const messages = [{ role: "system", content: INSTRUCTIONS }, { role: "user", content: question }];
  for (let turn = 0; turn < 8; turn++) {
    const reply = await client.chat.completions.create({ model: process.env.GITEVAL_MODEL_MAIN, messages, tools });
    const said = reply.choices[0].message;
    if (!said.tool_calls?.length) return said.content;
    messages.push(said);
    for (const call of said.tool_calls) {
      const content = functions[call.function.name](JSON.parse(call.function.arguments));
      messages.push({ role: "tool", tool_call_id: call.id, content });
    }
  }
  throw new Error("the model never stopped calling tools");
}

answer(readFileSync(0, "utf8")).then(console.log);
