pub mod formats;
pub mod record;
pub mod results;
pub mod tail;
