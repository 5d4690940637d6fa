//! Ascend's `step_trace_time.csv` for one rank, and `cluster_step_trace_time.csv` for all.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::faults::Rejection;
use super::step_trace::{PHASE_COLUMNS, phases};
use super::table::{CONFIG_COLUMN, Column, Format, Gather, RANK_COLUMN, Read, Row, columns};
use super::{Output, Role};
use crate::record::{RankStep, Record, Text};

/// A layout, and something of it.
type InLayout<T> = (Option<Text>, T);

pub const OF_RANK: Format = Format {
    name: "ascend_step_trace",
    columns: of_rank::COLUMNS,
    read: Read::Gather(|_| Box::<of_rank::Steps>::default()),
};

pub const OF_CLUSTER: Format = Format {
    name: "ascend_cluster_step_trace",
    columns: of_cluster::COLUMNS,
    read: Read::Gather(|_| Box::<of_cluster::Steps>::default()),
};

mod of_rank {
    use super::*;

    columns! {
        after PHASE_COLUMNS;
        STEP = Column::number(&["Step"]);
        CONFIG = CONFIG_COLUMN.optional();
        RANK = RANK_COLUMN.optional();
    }

    /// For each rank, the step that is served and how long its device was busy in it.
    #[derive(Clone, Default)]
    pub struct Steps(HashMap<InLayout<Option<u32>>, (Option<u32>, f64)>);

    impl Gather for Steps {
        fn row(&mut self, row: &mut Row<'_>, out: &mut Output) -> Result<(), Rejection> {
            let rank = if row.has_column(RANK) { Some(row.key(RANK, Row::count)?) } else { None };
            let (number, step) = (row.count(STEP)?, RankStep { config: row.text(CONFIG)?, rank, ..phases(row)? });
            // A process that merely touched another device has a row for that too.
            let this = (number, (step.compute + step.exposed_communication).get().unwrap_or_default());
            let served = self.0.entry((step.config.clone(), rank)).or_insert(this);
            if this >= *served {
                *served = this;
                out.records.put(Record::RankStep(step));
                if !row.has_cell(RANK) {
                    out.role = Role::Profile { step: number };
                }
            }
            Ok(())
        }
    }
}

mod of_cluster {
    use super::*;

    columns! {
        after PHASE_COLUMNS;
        STEP = Column::number(&["Step"]);
        TYPE = Column::text(&["Type"]);
        INDEX = Column::text(&["Index"]);
        PIPELINE_INDEX = Column::number(&["PP Index"]).optional();
        CONFIG = CONFIG_COLUMN.optional();
    }

    #[derive(Clone, Default)]
    pub struct Steps {
        /// Each rank's latest step, with its number.
        ranks: BTreeMap<InLayout<u32>, (Option<u32>, RankStep)>,
        /// For each rank, the lowest rank of its stage.
        leaders: HashMap<InLayout<u32>, u32>,
        has_changed: bool,
    }

    impl Gather for Steps {
        fn row(&mut self, row: &mut Row<'_>, _: &mut Output) -> Result<(), Rejection> {
            let config = row.text(CONFIG)?;
            match &*row.key(TYPE, |row, column| row.keyword(column, str::to_lowercase))? {
                "rank" => {
                    let (number, rank) = (row.count(STEP)?, row.key(INDEX, Row::count)?);
                    let (key, stage) = ((config.clone(), rank), row.count(PIPELINE_INDEX)?);
                    let step = RankStep { config, rank: Some(rank), stage, ..phases(row)? };
                    if self.ranks.get(&key).is_none_or(|(known, _)| *known <= number) {
                        self.ranks.insert(key, (number, step));
                    }
                }
                // Its values are each column's maximum, which is no rank's step.
                "stage" => {
                    let numbers = row.cell(INDEX).split(|c: char| !c.is_ascii_digit());
                    let members: Vec<u32> = numbers.filter_map(|number| number.parse().ok()).collect();
                    let leader = members.iter().min().ok_or_else(|| row.reject(INDEX, "is not a list of ranks"))?;
                    self.leaders.extend(members.iter().map(|&rank| ((config.clone(), rank), *leader)));
                }
                _ => return Err(row.reject(TYPE, "is neither rank nor stage")),
            }
            self.has_changed = true;
            Ok(())
        }

        fn count(&self) -> usize {
            self.ranks.len().max(self.leaders.len())
        }

        fn flush(&mut self, out: &mut Output) {
            if !std::mem::take(&mut self.has_changed) {
                return;
            }
            let mut leaders: Vec<_> = self.leaders.iter().map(|((config, _), leader)| (config, leader)).collect();
            leaders.sort();
            leaders.dedup();
            for (key @ (config, _), (_, step)) in &self.ranks {
                let first = leaders.partition_point(|(other, _)| *other < config);
                let listed = || leaders[first..].binary_search(&(config, self.leaders.get(key)?)).ok()?.try_into().ok();
                out.records.put(Record::RankStep(RankStep { stage: step.stage.or_else(listed), ..step.clone() }));
            }
        }
    }
}
