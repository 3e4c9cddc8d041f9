# Will a flight arrive late? Whether it did is known two days on; that it is scheduled is known at once.
name: delays
id: id
target: late
training: {scheme: expanding, time: date, delay: 2d, as_of: row}
encoders:
  - {type: target, columns: [carrier, origin, hour], windows: [28d, all], half_life: 7d, smoothing: 20, prior: 0.25}
  - {type: count, columns: [tailnum], windows: [28d], delay: 0}
  - {type: aggregate, columns: [tailnum], of: [distance], stats: [mean], delay: 0}
  - {type: aggregate, columns: [tailnum], of: [dest], stats: [distinct], windows: [90d], delay: 0}
  - {type: recency, columns: [tailnum], delay: 0}
