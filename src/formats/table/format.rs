//! How a table format is declared.

use super::Row;
use crate::formats::Output;
use crate::formats::faults::Rejection;
use crate::formats::user::UserTable;
use crate::record::{Facts, Record, Text};

pub struct Format {
    pub name: &'static str,
    pub columns: &'static [Column],
    pub read: Read,
}

pub enum Read {
    /// Each row is a record.
    Record(fn(&mut Row<'_>) -> Result<Record, Rejection>),
    Gather(fn(&Facts) -> Box<dyn Gather>),
    User(&'static UserTable),
}

/// Reads rows that depend on each other.
pub trait Gather: dyn_clone::DynClone + Send {
    /// The header has come again.
    fn header(&mut self) {}

    fn row(&mut self, row: &mut Row<'_>, out: &mut Output) -> Result<(), Rejection>;

    /// Writes the records that sum up many rows.
    fn flush(&mut self, _out: &mut Output) {}

    /// How many such records there are.
    fn count(&self) -> usize {
        0
    }
}

dyn_clone::clone_trait_object!(Gather);

#[derive(Clone, Copy)]
pub struct Column {
    /// The producer's name first. Case, spaces and punctuation do not count.
    pub(super) names: &'static [&'static str],
    pub(super) need: Need,
    pub(super) is_number: bool,
    /// Whether other tables have it too, although its name is not a plain word.
    pub(super) is_common: bool,
    /// What a cell may repeat after its number.
    pub(super) unit: Option<&'static str>,
    /// The name of the path capture that can stand in for the column.
    pub(super) capture: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Required,
    /// The file is read without it, with a remark.
    Expected,
    Optional,
}

impl Column {
    pub const fn text(names: &'static [&'static str]) -> Self {
        Self { names, need: Need::Required, is_number: false, is_common: false, unit: None, capture: None }
    }

    pub const fn number(names: &'static [&'static str]) -> Self {
        Self { is_number: true, ..Self::text(names) }
    }

    pub const fn expected(self) -> Self {
        Self { need: Need::Expected, ..self }
    }

    pub const fn optional(self) -> Self {
        Self { need: Need::Optional, ..self }
    }

    pub const fn common(self) -> Self {
        Self { is_common: true, ..self }
    }

    pub const fn in_unit(self, unit: &'static str) -> Self {
        Self { unit: Some(unit), ..self }
    }

    pub const fn or_capture(self, name: &'static str) -> Self {
        Self { capture: Some(name), ..self }
    }

    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    pub(super) fn fact(&self, facts: &Facts) -> Option<Text> {
        facts.clone().named(self.capture?)?.take()
    }

    /// `ALL` must be the sum of both lengths.
    pub const fn join<const ALL: usize>(first: &[Self], second: &[Self]) -> [Self; ALL] {
        let mut all = [second[0]; ALL];
        let (start, end) = all.split_at_mut(first.len());
        start.copy_from_slice(first);
        end.copy_from_slice(second);
        all
    }
}

/// Declares a format's `COLUMNS`, and for each a constant that [`Row`] takes.
macro_rules! columns {
    (after $shared:expr; $($name:ident = $column:expr;)+) => {
        const OWN_COLUMNS: &[Column] = &[$($column),+];
        const SHARED_COUNT: usize = <[Column]>::len(&$shared);
        pub(super) const COLUMNS: &[Column] = &Column::join::<{ SHARED_COUNT + OWN_COLUMNS.len() }>(&$shared, OWN_COLUMNS);
        #[allow(dead_code, non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position { $($name),+ }
        $(const $name: usize = SHARED_COUNT + Position::$name as usize;)+
    };
    ($($name:ident = $column:expr;)+) => {
        columns! { after []; $($name = $column;)+ }
    };
}
pub(in crate::formats) use columns;

pub const CONFIG_COLUMN: Column = Column::text(&["optimization_config", "config"]).or_capture("config");
pub const RANK_COLUMN: Column = Column::number(&["rank_id", "rank"]).or_capture("rank");
