const KERNEL_PATIENCE_MILLISECONDS = 30_000;

/** Turns the widget's messages into requests with replies. @param {any} model @returns {Kernel} */
export function kernelOf(model) {
  /** @type {Map<string, (reply: any, buffers: DataView[]) => void>} */
  const waiting = new Map();
  model.on("msg:custom", (/** @type {any} */ reply, /** @type {DataView[]} */ buffers) => waiting.get(reply.id)?.(reply, buffers));
  return (request) =>
    new Promise((resolve, reject) => {
      const id = Math.random().toString(36);
      const giveUp = () => reject(new Error("The kernel is busy or has stopped. Wait, or run the cell again."));
      const timer = setTimeout(giveUp, KERNEL_PATIENCE_MILLISECONDS);
      waiting.set(id, (reply, buffers) => {
        clearTimeout(timer);
        waiting.delete(id);
        if (reply.error) reject(new Error(reply.error));
        else resolve({ ...reply.result, bytes: buffers[0] });
      });
      model.send({ ...request, id });
    });
}
