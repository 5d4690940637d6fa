//! Numbers that may be unknown.

/// A finite number or nothing, in half the space of an `Option<f64>`.
#[derive(Clone, Copy, Debug)]
pub struct Reading(f64);

impl Reading {
    pub const ABSENT: Self = Self(f64::NAN);

    pub fn get(self) -> Option<f64> {
        self.0.is_finite().then_some(self.0)
    }

    pub fn map(self, convert: impl FnOnce(f64) -> f64) -> Self {
        self.get().map(convert).into()
    }

    /// The larger of the two, or the one that is present.
    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    pub fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    pub fn or(self, other: Self) -> Self {
        if self.0.is_finite() { self } else { other }
    }
}

impl Default for Reading {
    fn default() -> Self {
        Self::ABSENT
    }
}

impl PartialEq for Reading {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

/// Holds because absent equals absent. It lets shared records be compared by address first.
impl Eq for Reading {}

impl From<f64> for Reading {
    fn from(value: f64) -> Self {
        if value.is_finite() { Self(value) } else { Self::ABSENT }
    }
}

impl From<Option<f64>> for Reading {
    fn from(value: Option<f64>) -> Self {
        value.map_or(Self::ABSENT, Self::from)
    }
}

impl std::ops::Add for Reading {
    type Output = Self;

    /// Absent unless both are present.
    fn add(self, other: Self) -> Self {
        (self.0 + other.0).into()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spread {
    pub min: Reading,
    pub avg: Reading,
    pub max: Reading,
}

impl Spread {
    pub fn map(self, convert: impl Fn(f64) -> f64) -> Self {
        Self { min: self.min.map(&convert), avg: self.avg.map(&convert), max: self.max.map(&convert) }
    }
}

/// Sums up any number of values in constant space.
#[derive(Clone, Copy, Debug, Default)]
pub struct Running {
    pub count: u64,
    sum: f64,
    min: Reading,
    max: Reading,
}

impl Running {
    /// Passes over an absent value.
    pub fn add(&mut self, value: impl Into<Reading>) {
        let value = value.into();
        let Some(number) = value.get() else { return };
        (self.count, self.sum) = (self.count + 1, self.sum + number);
        (self.min, self.max) = (self.min.min(value), self.max.max(value));
    }

    pub fn is_exceeded_by(&self, value: f64) -> bool {
        self.max.get().is_none_or(|max| value > max)
    }

    pub fn sum(&self) -> Reading {
        (self.count > 0).then_some(self.sum).into()
    }

    pub fn spread(&self) -> Spread {
        Spread { min: self.min, avg: (self.sum / self.count as f64).into(), max: self.max }
    }
}

/// Reorders the values.
pub fn median(values: &mut [f64]) -> Option<f64> {
    let count = values.len();
    let (below, &mut upper, _) = (count > 0).then(|| values.select_nth_unstable_by(count / 2, f64::total_cmp))?;
    Some(if count % 2 == 1 { upper } else { (upper + below.iter().copied().fold(f64::MIN, f64::max)) / 2.0 })
}
