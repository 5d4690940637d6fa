//! One snapshot of the results, and the ways to hand it out. Nothing here touches a result file.

mod access;
mod block;
mod current;
mod exposition;
mod gzip;
mod negotiate;
pub mod otlp;
mod page;
pub mod report;
mod routes;
mod server;
mod store;
mod text;
mod tls;

pub use access::Access;
pub use current::Current;
pub use exposition::{Encoding, Exposition};
pub use server::serve;
pub use store::{Snapshot, Store};
pub use text::Dialect;
