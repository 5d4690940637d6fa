//! All integration tests, in one binary so that it is linked once.

mod alerts;
mod bad_input;
mod check;
mod collective_corpus;
mod collectives;
mod config;
mod docs;
mod findings;
mod formats;
mod fuzz_finds;
mod gpus;
mod limits;
mod model;
mod paths;
mod profiles;
mod prometheus;
mod regressions;
mod sensors;
mod serving;
mod support;
mod tables;
mod tailing;
mod training_corpus;
mod training_logs;
mod windows;
