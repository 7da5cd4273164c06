// The delivery team as a Mastra workflow. Usage: node workflow.ts ADDRESS [TRACE_FILE]
import "./telemetry-off.ts";

import { writeFileSync } from "node:fs";
import { Agent } from "@mastra/core/agent";
import { Mastra } from "@mastra/core/mastra";
import { createStep, createWorkflow } from "@mastra/core/workflows";
import { Observability } from "@mastra/observability";
import { OtelExporter } from "@mastra/otel-exporter";
import { z } from "zod";

const [address, traceFile = "trace.json"] = process.argv.slice(2);
if (!address) {
  console.error("usage: node workflow.ts ADDRESS [TRACE_FILE], with the address that `rolecall serve` prints");
  process.exit(2);
}

function agent(name: string, instructions: string) {
  const model = { id: "openai/gpt-4.1-mini", url: `${address}/roles/${name}/v1`, apiKey: "unused" } as const;
  return new Agent({ id: name, name, instructions, model });
}

const agents = {
  manager: agent("manager", "Assign the work. Once it is planned, reviewed and tested, start with ACCEPTED."),
  planner: agent("planner", "Write the delivery plan."),
  risk_reviewer: agent("risk_reviewer", "Review the plan. Say BLOCKER if it must not ship."),
  test_planner: agent("test_planner", "Write the test plan."),
};

const notes = z.object({ notes: z.array(z.string()) });

function turn(id: string, role: keyof typeof agents) {
  return createStep({
    id,
    inputSchema: notes,
    outputSchema: notes,
    execute: async ({ inputData, mastra, tracingContext }) => {
      const reply = await mastra.getAgent(role).generate(inputData.notes.join("\n\n"), { tracingContext });
      return { notes: [...inputData.notes, `${role}: ${reply.text}`] };
    },
  });
}

const delivery = createWorkflow({ id: "delivery", inputSchema: notes, outputSchema: notes })
  .then(turn("assign", "manager"))
  .then(turn("plan", "planner"))
  .then(turn("review", "risk_reviewer"))
  .then(turn("plan_tests", "test_planner"))
  .then(turn("decide", "manager"))
  .commit();

// An OpenTelemetry span exporter that keeps the spans for a file, where a deployment would send them to a collector.
const spans: object[] = [];
const exporter = new OtelExporter({
  provider: { custom: { endpoint: address } }, // required, but unused beside `exporter`
  signals: { logs: false },
  exporter: {
    export(batch, done) {
      for (const span of batch) {
        const { traceId, spanId } = span.spanContext();
        const { name, startTime, endTime, status, attributes } = span;
        const parentSpanId = span.parentSpanContext?.spanId;
        spans.push({ traceId, spanId, parentSpanId, name, startTime, endTime, status, attributes });
      }
      done({ code: 0 });
    },
    async shutdown() {},
  },
});

const observability = new Observability({ configs: { file: { serviceName: "delivery", exporters: [exporter] } } });
const mastra = new Mastra({ agents, workflows: { delivery }, observability });

const run = await mastra.getWorkflow("delivery").createRun();
const result = await run.start({ inputData: { notes: ["Ship CSV export."] } });
await observability.flush();
await observability.shutdown();
writeFileSync(traceFile, JSON.stringify(spans, null, 1));
console.log(result.status === "success" ? result.result.notes.at(-1) : `The workflow ended as ${result.status}.`);
process.exitCode = result.status === "success" ? 0 : 1;
