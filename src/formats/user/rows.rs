//! A row of a user's table, to records.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Binding, Shape, UserTable};
use crate::formats::Output;
use crate::formats::faults::Rejection;
use crate::formats::progress::ProgressLines;
use crate::formats::table::{Gather, Row};
use crate::formats::windows::{at_most_one, clock_state};
use crate::record::{
    CollectivePoint, Curve, Facts, MemoryPeak, Progress, RankStep, Reading, Record, Repeat, SizeMeaning, Spread, Text,
    UnixSeconds, UserValue, Window, collective_name,
};

#[derive(Clone)]
pub struct Rows {
    table: &'static UserTable,
    facts: Facts,
    progress: BTreeMap<Option<u32>, ProgressLines>,
}

/// A row, read by the names of the record's labels and values. Those that the config leaves out are absent.
struct Mapped<'a, 'b> {
    table: &'static UserTable,
    row: &'a mut Row<'b>,
}

impl Mapped<'_, '_> {
    fn column(&self, target: &str) -> Option<usize> {
        self.table.bindings.iter().position(|binding| binding.target == target)
    }

    fn value(&self, target: &str) -> Result<Reading, Rejection> {
        let Some(column) = self.column(target) else { return Ok(Reading::ABSENT) };
        let value = if target == "loss" { self.row.number(column)? } else { self.row.amount(column)? };
        Ok(self.table.bindings[column].unit.map_or(value, |unit| value.map(|value| unit.to_base(value))))
    }

    fn ratio(&self, target: &str) -> Result<Reading, Rejection> {
        self.column(target).map_or(Ok(Reading::ABSENT), |column| at_most_one(self.row, column, self.value(target)?))
    }

    /// A label that says what the row is about cannot be empty.
    fn text(&mut self, target: &str) -> Result<Option<Text>, Rejection> {
        self.column(target).map(|column| self.row.key(column, Row::text)).transpose()
    }

    fn count<T: TryFrom<u64>>(&mut self, target: &str) -> Result<Option<T>, Rejection> {
        self.column(target).map(|column| self.row.key(column, Row::count)).transpose()
    }

    fn time(&mut self) -> Result<Option<UnixSeconds>, Rejection> {
        self.column("time").map_or(Ok(None), |column| self.row.time(column))
    }
}

impl Gather for Rows {
    fn row(&mut self, row: &mut Row<'_>, out: &mut Output) -> Result<(), Rejection> {
        let row = &mut Mapped { table: self.table, row };
        let record = match self.table.shape {
            Shape::Gauges => return gauges(row, out),
            Shape::Training => return self.training(row),
            Shape::RankStep => self.rank_step(row)?,
            Shape::RankMemory => Record::MemoryPeak(MemoryPeak {
                config: row.text("config")?.or(self.facts.config.clone()),
                rank: row.count("rank")?.or(self.facts.rank_number()),
                allocated_bytes: row.value("allocated")?,
                reserved_bytes: row.value("reserved")?,
            }),
            Shape::Collective => self.collective(row)?,
            Shape::Window => self.window(row)?,
        };
        out.records.put(record);
        Ok(())
    }

    fn flush(&mut self, out: &mut Output) {
        for progress in self.progress.values().filter_map(ProgressLines::record) {
            out.measured = out.measured.max(progress.time);
            out.records.put(progress.into());
        }
    }

    fn count(&self) -> usize {
        self.progress.len()
    }
}

impl Rows {
    pub fn new(table: &'static UserTable, facts: &Facts) -> Self {
        Self { table, facts: facts.clone(), progress: BTreeMap::new() }
    }

    fn rank_step(&self, row: &mut Mapped<'_, '_>) -> Result<Record, Rejection> {
        let (compute, exposed_communication, idle) =
            (row.value("compute")?, row.value("exposed_communication")?, row.value("idle")?);
        Ok(Record::RankStep(RankStep {
            config: row.text("config")?.or(self.facts.config.clone()),
            rank: row.count("rank")?.or(self.facts.rank_number()),
            stage: row.count("stage")?,
            step: row.value("step")?.or(compute + exposed_communication + idle),
            compute,
            exposed_communication,
            idle,
            overlap: row.value("overlap")?,
            bubble: row.value("bubble")?,
        }))
    }

    fn collective(&self, row: &mut Mapped<'_, '_>) -> Result<Record, Rejection> {
        let collective = row.text("collective")?.or(self.facts.collective.clone());
        let curve = Curve {
            tool: self.table.name,
            collective: collective.map(|name| collective_name(&name).into()),
            ranks: row.count("ranks")?.filter(|&ranks| ranks > 0).or(self.facts.rank_count()),
            nodes: row.count("nodes")?,
            datatype: row.text("datatype")?,
            op: row.text("op")?,
            mode: row.text("mode")?,
            ..Curve::default()
        };
        let is_per_rank = row.column("size_per_rank").is_some();
        Ok(Record::Collective(CollectivePoint {
            curve: row.row.share(curve),
            size_bytes: row
                .value(if is_per_rank { "size_per_rank" } else { "size" })?
                .get()
                .map(|size| size.round() as u64),
            size_meaning: if is_per_rank { SizeMeaning::PerRank } else { SizeMeaning::Total },
            latency: Spread { min: row.value("min")?, avg: row.value("avg")?, max: row.value("max")? },
            repeat: Repeat::at(row.time()?),
            ..CollectivePoint::default()
        }))
    }

    fn training(&mut self, row: &mut Mapped<'_, '_>) -> Result<(), Rejection> {
        let whole = |value: Reading| value.get().map(|value| value as u64);
        let target = whole(row.value("target")?);
        let progress = Progress {
            rank: row.count("rank")?.or(self.facts.rank_number()),
            iteration: whole(row.value("iteration")?),
            target,
            step_seconds: row.value("step")?,
            loss: row.value("loss")?,
            tokens_per_second: row.value("tokens_per_second")?,
            flops_per_second: row.value("flops")?,
            mfu: row.value("mfu")?,
            // Without a target, a table that has ended cannot be told from one that has stalled.
            has_ended: target.is_none(),
            ..Progress::default()
        };
        // An evaluation's line names the step too, and says nothing else of what is mapped.
        let says_more = |(column, binding): (_, &Binding)| {
            binding.unit.is_some() && !["iteration", "target"].contains(&binding.target) && row.row.has_column(column)
        };
        let maps_more = ["step", "loss", "tokens_per_second", "flops", "mfu"].iter().any(|it| row.column(it).is_some());
        if maps_more && !self.table.bindings.iter().enumerate().any(says_more) {
            return Ok(());
        }
        let stamp = row.column("time").map_or(Ok(None), |column| row.row.civil_time(column))?;
        self.progress.entry(progress.rank).or_default().add(progress, stamp, None);
        Ok(())
    }

    fn window(&self, row: &mut Mapped<'_, '_>) -> Result<Record, Rejection> {
        Ok(Record::Window(Box::new(Window {
            name: row.text("window")?.unwrap_or(self.table.name.into()),
            node: row.text("node")?.or(self.facts.node.clone()),
            rank: row.count("rank")?.or(self.facts.rank_number()),
            participant: row.column("participant").map_or(Ok(None), |column| row.row.flag(column))?,
            sm_active: row.ratio("sm_active")?,
            tensor_active: row.ratio("tensor_active")?,
            utilization: row.ratio("utilization")?,
            power_watts: row.value("power")?,
            fabric_bytes_per_second: row.value("fabric")?,
            disk_write_bytes_per_second: row.value("disk_write")?,
            gpu_samples: row.value("samples")?,
            sample_rate_hertz: row.value("sample_rate")?,
            clock_state: row.column("clock_state").map_or(Ok(None), |column| row.row.keyword(column, clock_state))?,
            end: row.time()?,
            ..Window::default()
        })))
    }
}

fn gauges(Mapped { table, row }: &mut Mapped<'_, '_>, out: &mut Output) -> Result<(), Rejection> {
    let bindings = || table.bindings.iter().enumerate();
    let labels = bindings().filter(|(_, binding)| binding.unit.is_none()).map(|(column, _)| row.text(column));
    let labels: Arc<[_]> = labels.collect::<Result<_, _>>()?;
    // A line of JSON without the key says nothing about the value, whereas an empty cell withdraws it.
    let values = bindings().filter(|(column, _)| row.has_column(*column)).filter_map(|(column, binding)| {
        let (gauge, unit) = binding.gauge.zip(binding.unit)?;
        Some(row.number(column).map(|value| UserValue {
            gauge,
            labels: labels.clone(),
            value: value.map(|it| unit.to_base(it)),
        }))
    });
    values.collect::<Result<Vec<_>, _>>()?.into_iter().for_each(|value| out.records.put(Record::User(value)));
    Ok(())
}
