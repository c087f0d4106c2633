// A dsh plugin. dsh 0.1.5 does not start if one of its rows fails, but takes half a minute of work to give up.
export const name = "oracle-early-exit";

const FAILED = 3;

export function apply(ctx) {
  const exitIfFailed = (fiber) => {
    if (fiber.state !== FAILED || fiber.entry?.fiber?.uid !== fiber.uid) return;
    console.error(`the row ${fiber.entry.options.id} failed`);
    process.exit(1);
  };
  ctx.on("internal/status", exitIfFailed, { global: true });
}
