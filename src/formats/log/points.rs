//! The points of one run. A size that comes again replaces itself.

use std::cmp::Ordering;
use std::sync::Arc;

use crate::record::CollectivePoint;

/// Sorted only now and then, since nearly all rows come once and in order.
#[derive(Clone, Default)]
pub struct Points {
    all: Vec<CollectivePoint>,
    /// How many there were when repeats were last taken out.
    distinct: usize,
}

impl Points {
    pub fn put(&mut self, point: CollectivePoint) {
        self.all.push(point);
        if self.all.len() > 2 * self.distinct + 256 {
            self.all = self.to_vec();
            self.distinct = self.all.len();
        }
    }

    /// With some repeats.
    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// Those of one curve stand together.
    pub fn to_vec(&self) -> Vec<CollectivePoint> {
        let mut points: Vec<_> = self.all.iter().collect();
        points.sort_by(|a, b| order(a, b));
        let latest = points.chunk_by(|a, b| order(a, b).is_eq()).map(|repeats| repeats[repeats.len() - 1].clone());
        let mut distinct = Vec::with_capacity(points.len());
        distinct.extend(latest);
        distinct
    }
}

fn order(a: &CollectivePoint, b: &CollectivePoint) -> Ordering {
    let by_curve = if Arc::ptr_eq(&a.curve, &b.curve) { Ordering::Equal } else { a.curve.cmp(&b.curve) };
    by_curve.then(a.size_bytes.cmp(&b.size_bytes))
}
