//! Ascend's `memory_record.csv` and `npu_module_mem.csv`: memory over the profiled time, in MiB.

use std::collections::BTreeMap;

use super::faults::Rejection;
use super::table::{Column, Format, Gather, Read, Row, columns};
use super::{MIB, Output, Role};
use crate::record::{Facts, MemoryPeak, ModuleMemory, Reading, Record, Text};

pub const RECORD: Format = Format { name: "ascend_memory_record", columns: record::COLUMNS, read: Read::Gather(peaks) };
pub const MODULES: Format =
    Format { name: "ascend_module_memory", columns: modules::COLUMNS, read: Read::Gather(peaks) };

const SHARED_COLUMNS: [Column; 2] = [Column::text(&["Component"]), Column::number(&["Total Reserved(MB)"])];
const COMPONENT: usize = 0;
const RESERVED: usize = 1;

mod record {
    use super::*;

    columns! {
        after SHARED_COLUMNS;
        ALLOCATED = Column::number(&["Total Allocated(MB)"]);
        _DEVICE = Column::text(&["Device Type"]).optional();
    }

    pub fn allocated(row: &Row<'_>) -> Result<Reading, Rejection> {
        row.amount(ALLOCATED)
    }
}

mod modules {
    use super::*;

    columns! {
        after SHARED_COLUMNS;
        _DEVICE = Column::text(&["Device"]);
    }
}

fn peaks(facts: &Facts) -> Box<dyn Gather> {
    let peak = MemoryPeak { config: facts.config.clone(), rank: facts.rank_number(), ..MemoryPeak::default() };
    Box::new(Peaks { peak, modules: BTreeMap::new() })
}

#[derive(Clone)]
struct Peaks {
    peak: MemoryPeak,
    modules: BTreeMap<Text, Reading>,
}

impl Gather for Peaks {
    fn row(&mut self, row: &mut Row<'_>, out: &mut Output) -> Result<(), Rejection> {
        out.role = Role::Profile { step: None };
        let component = row.key(COMPONENT, |row, column| row.keyword(column, str::to_uppercase))?;
        let reserved = row.amount(RESERVED)?.map(|mib| mib * MIB);
        let module = match (row.format_name() == RECORD.name, &*component) {
            // The third is the sum of the others, so the highest of them is the total.
            (true, "PTA" | "GE" | "PTA+GE") => {
                let allocated = record::allocated(row)?.map(|mib| mib * MIB);
                self.peak.allocated_bytes = self.peak.allocated_bytes.max(allocated);
                self.peak.reserved_bytes = self.peak.reserved_bytes.max(reserved);
                return Ok(());
            }
            // Here it is the whole process, and in the other file only its allocator.
            (true, "APP") => "process".into(),
            (true, _) => return Ok(()),
            (false, _) => component,
        };
        // Most of the modules are never used.
        if reserved.get().is_some_and(|bytes| bytes > 0.0) {
            let peak = self.modules.entry(module).or_default();
            *peak = peak.max(reserved);
        }
        Ok(())
    }

    fn count(&self) -> usize {
        self.modules.len()
    }

    fn flush(&mut self, out: &mut Output) {
        if self.peak.allocated_bytes.or(self.peak.reserved_bytes).get().is_some() {
            out.records.put(Record::MemoryPeak(self.peak.clone()));
        }
        for (module, &bytes) in &self.modules {
            out.records.put(Record::ModuleMemory(ModuleMemory { rank: self.peak.rank, module: module.clone(), bytes }));
        }
    }
}
