//! One snapshot of the results, and the ways to hand it out. Nothing here touches a result file.

mod block;
mod exposition;
mod gzip;
mod negotiate;
pub mod report;
mod routes;
mod server;
mod store;
mod text;

pub use exposition::{Encoding, Exposition};
pub use routes::Site;
pub use server::serve;
pub use store::{Snapshot, Store};
pub use text::Dialect;
