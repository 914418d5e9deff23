// Reads a JSON array of simulations, and prints an array with the verdict on each:
// Allowed, ExplicitlyDenied, ImplicitlyDenied, or why it could not be judged.
import { json } from "node:stream/consumers";
import { runSimulation } from "@cloud-copilot/iam-simulate";

const verdicts = [];
for (const simulation of await json(process.stdin)) {
  const result = await runSimulation({ serviceControlPolicies: [], resourceControlPolicies: [], ...simulation }, {});
  verdicts.push(result.overallResult ?? JSON.stringify(result.errors));
}
console.log(JSON.stringify(verdicts));
