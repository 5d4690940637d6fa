// Made-up result files.

/** @type {<Item>(count: number, make: (at: number) => Item) => Item[]} */
export const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));

/** @param {string[]} lines */
const text = (...lines) => `${lines.join("\n")}\n`;

/** A step of 2 s: 1 s of compute, 0.9 s exposed, 0.1 s idle; but 0.1 s and 0.9 s on the straggler. */
export const stepTrace = ({ ranks = 12, straggler = -1, config = "dp12-tp1-pp1" } = {}) =>
  text(
    "optimization_config,rank_id,computing,communication_not_overlapped,overlapped,free,stage,bubble",
    ...times(
      ranks,
      (rank) => `${config},${rank},1000000,${rank === straggler ? "100000,0,900000" : "900000,0,100000"},2000000,0`,
    ),
  );

/** @type {(config: string, gib: number) => string} */
export const peakMemory = (config, gib) =>
  text("optimization_config,rank_id,peak_memory_mb", `${config},0,${gib * 1024}`, `${config},1,${gib * 512}`);

/** @param {number} slowdown 1 for 10 µs at 1 KiB, doubling with the size. */
export const allreduce = (slowdown) =>
  text(
    "# OSU MPI Allreduce Latency Test v7.0",
    "# Size       Avg Latency(us)",
    ...times(11, (power) => `${1024 * 2 ** power} ${(10 * 2 ** power * slowdown).toFixed(2)}`),
  );

/** The second node lost a quarter of its samples, and the third states no power. */
export const windows = (name = "train", node = "node1") =>
  text(
    "window,node,rank,participant,sm_active,tensor_active,power_w,fabric_mb_per_s,disk_busiest_device," +
      "disk_write_mb_per_s,gpu_samples,gpu_sample_hz,clock_offset_state",
    `${name},${node},0,1,0.7,0.4,600,1000,nvme0n1,1,6000,10,observed`,
    `${name},node2,1,1,0.7,0.4,500,1000,nvme0n1,1,4500,7.5,observed`,
    `${name},node10,2,1,0.7,0.4,,1000,nvme0n1,1,6000,10,observed`,
  );

/** @param {number} iteration */
export const progressLine = (iteration) =>
  text(` iteration ${iteration}/    1000 | elapsed time per iteration (ms): 1500.0 | lm loss: 2.500000E+00 |`);

export const timers = JSON.stringify(
  Object.fromEntries(times(4, (step) => [`rank_0_forward_time_step_00${step}(second)`, 0.1 * (step + 1)])),
  null,
  1,
);

/** The sysfs files of an AMD GPU, which needs no library. */
export const GPU = "sys/class/drm/card0/device";
export const gpu = {
  [`${GPU}/gpu_busy_percent`]: "42\n",
  [`${GPU}/product_name`]: "Toy GPU\n",
  [`${GPU}/mem_info_vram_used`]: `${16 * 2 ** 30}\n`,
  [`${GPU}/mem_info_vram_total`]: `${64 * 2 ** 30}\n`,
};
