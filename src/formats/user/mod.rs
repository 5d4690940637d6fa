//! Users' own CSV and JSON Lines, as the config maps them.

mod json_lines;
mod rows;
mod units;

pub(super) use json_lines::parser as json_lines;
pub use units::{Dimension, Unit};

use super::table::{Column, Format, Gather, Read, column_key};
use crate::record::Facts;

/// What the rows of a table become.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Gauges,
    RankStep,
    RankMemory,
    Collective,
    Training,
    Window,
}

impl Shape {
    pub const NAMED: [(&str, Self); 5] = [
        ("rank_step", Self::RankStep),
        ("rank_memory", Self::RankMemory),
        ("collective", Self::Collective),
        ("training", Self::Training),
        ("window", Self::Window),
    ];

    /// The labels that a built-in record can take from columns.
    pub fn labels(self) -> &'static [&'static str] {
        match self {
            Self::Gauges => &[],
            Self::RankStep => &["rank", "config", "stage"],
            Self::RankMemory => &["rank", "config"],
            Self::Collective => &["collective", "ranks", "nodes", "datatype", "op", "mode", "time"],
            Self::Training => &["rank", "time"],
            Self::Window => &["window", "node", "rank", "participant", "clock_state", "time"],
        }
    }

    pub fn values(self) -> &'static [(&'static str, Dimension)] {
        use Dimension::*;
        match self {
            Self::Gauges => &[],
            Self::RankStep => &[
                ("step", Time),
                ("compute", Time),
                ("exposed_communication", Time),
                ("idle", Time),
                ("overlap", Time),
                ("bubble", Time),
            ],
            Self::RankMemory => &[("allocated", Size), ("reserved", Size)],
            Self::Collective => &[("size", Size), ("size_per_rank", Size), ("min", Time), ("avg", Time), ("max", Time)],
            Self::Training => &[
                ("iteration", Plain),
                ("target", Plain),
                ("step", Time),
                ("loss", Plain),
                ("tokens_per_second", Plain),
                ("flops", Flops),
                ("mfu", Ratio),
            ],
            Self::Window => &[
                ("sm_active", Ratio),
                ("tensor_active", Ratio),
                ("utilization", Ratio),
                ("power", Power),
                ("fabric", Bandwidth),
                ("disk_write", Bandwidth),
                ("samples", Plain),
                ("sample_rate", Frequency),
            ],
        }
    }
}

/// One column, and the label or value that it gives.
pub struct Binding {
    pub target: &'static str,
    pub column: &'static str,
    /// Absent for a label.
    pub unit: Option<Unit>,
    /// Its position among the config's gauges, if it is one.
    pub gauge: Option<u8>,
}

pub struct UserTable {
    pub name: &'static str,
    pub shape: Shape,
    /// In the order of the format's columns.
    pub bindings: Vec<Binding>,
}

pub fn is_column_name(name: &str) -> bool {
    column_key(name).is_some()
}

impl UserTable {
    pub(super) fn format(&'static self) -> &'static Format {
        let column = |binding: &'static Binding| {
            let names = std::slice::from_ref(&binding.column);
            binding.unit.map_or(Column::text(names), |unit| Column::number(names).in_unit(unit.name))
        };
        let columns = Vec::leak(self.bindings.iter().map(column).collect());
        Box::leak(Box::new(Format { name: self.name, columns, read: Read::User(self) }))
    }

    pub(super) fn open(&'static self, facts: &Facts) -> Box<dyn Gather> {
        Box::new(rows::Rows::new(self, facts))
    }
}
