//! All integration tests, in one binary so that it is linked once.

mod bad_input;
mod docs;
mod formats;
mod limits;
mod model;
mod paths;
mod prometheus;
mod serving;
mod support;
mod tables;
mod tailing;
