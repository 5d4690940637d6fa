//! The side files of an Ascend profiler folder, which say whose it is. They alone go by their names.

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;

use super::lines::Line;
use super::{Content, Identity, Output, Parser, Refusal, Role, Setup};

/// The metadata lists every rank of every group.
const MAX_BYTES: usize = 64 << 20;

pub(super) fn parser(setup: Setup<'_>) -> Option<Box<dyn Parser>> {
    let named_rank = match setup.name.strip_suffix(".json")? {
        "profiler_metadata" => None,
        // A job that is not distributed.
        "profiler_info" => Some(0),
        name => Some(name.strip_prefix("profiler_info_")?.parse().ok()?),
    };
    Some(Box::new(SideFile { named_rank, text: String::new() }))
}

#[derive(Clone)]
struct SideFile {
    named_rank: Option<u32>,
    text: String,
}

/// Only these keys are read: the metadata also holds part of the job's environment.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    rank_id: Value,
    end_info: Value,
    distributed_args: HashMap<String, Value>,
    parallel_group_info: HashMap<String, Group>,
}

#[derive(Deserialize)]
struct Group {
    group_name: Option<String>,
    group_rank: Option<u16>,
}

const LAYOUT: [(&str, &str); 5] = [
    ("dp", "data_parallel_size"),
    ("tp", "tensor_model_parallel_size"),
    ("ep", "expert_model_parallel_size"),
    ("pp", "pipeline_model_parallel_size"),
    ("cp", "context_parallel_size"),
];

impl Parser for SideFile {
    fn line(&mut self, line: Line<'_>, out: &mut Output) {
        (out.format, out.rows) = (Some("ascend_side_file"), 1);
        if self.text.len() <= MAX_BYTES {
            self.text.push_str(line.text);
        }
    }

    fn add_provisional(&self, content: &mut Content) {
        if self.text.len() > MAX_BYTES {
            let limit = format!("a side file is larger than the limit of {} MiB", MAX_BYTES >> 20);
            return *content = Content::refused(Refusal::OverLimit(limit));
        }
        // The name tells the rank even while the document is half written.
        let document: Document = serde_json::from_str(&self.text).unwrap_or_default();
        let stated_rank = document.rank_id.as_u64().or_else(|| document.rank_id.as_str()?.parse().ok());
        let rank = self.named_rank.map(|named| stated_rank.and_then(|rank| rank.try_into().ok()).unwrap_or(named));
        let mut groups = document.parallel_group_info.values();
        let stage = groups.find(|group| group.group_name.as_deref() == Some("pp")).and_then(|group| group.group_rank);
        let size =
            |(name, key): &(&str, &str)| Some(format!("{name}{}", document.distributed_args.get(*key)?.as_u64()?));
        let sizes: Vec<_> = LAYOUT.iter().filter_map(size).collect();
        let config = (!sizes.is_empty()).then(|| sizes.join("-").into());
        content.role = Role::SideFile(Box::new(Identity { rank, stage, config }));
        let ended = document.end_info["collectionTimeEnd"].as_i64();
        content.measured = ended.map(|nanoseconds| nanoseconds / 1_000_000_000).filter(|&time| time > 1_000_000_000);
    }
}
