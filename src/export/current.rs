//! The newest snapshot, and the live series that go with it.

use std::sync::{Arc, PoisonError, RwLock};

use super::store::Snapshot;
use crate::metrics::Sample;

pub struct Current {
    snapshot: RwLock<Option<Arc<Snapshot>>>,
    live: Box<dyn Fn() -> Vec<Sample> + Send + Sync>,
}

impl Current {
    /// `live` is called for each scrape and push, and must not wait for a file or a device.
    pub fn new(live: impl Fn() -> Vec<Sample> + Send + Sync + 'static) -> Self {
        Self { snapshot: RwLock::new(None), live: Box::new(live) }
    }

    pub fn publish(&self, snapshot: Snapshot) {
        // Bound to a name, the old snapshot is freed after the lock is released.
        let _old = self.snapshot.write().unwrap_or_else(PoisonError::into_inner).replace(Arc::new(snapshot));
    }

    /// Absent until the first scan is read.
    pub(super) fn snapshot(&self) -> Option<Arc<Snapshot>> {
        self.snapshot.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn live(&self) -> Vec<Sample> {
        (self.live)()
    }
}
