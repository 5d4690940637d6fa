//! All integration tests, in one binary so that it is linked once.

mod bad_input;
mod docs;
mod formats;
mod gpus;
mod limits;
mod model;
mod paths;
mod prometheus;
mod sensors;
mod serving;
mod support;
mod tables;
mod tailing;
mod windows;
