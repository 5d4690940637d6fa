//! Marks: one file for each window, named `START-END.NAME`, which holds its roster.
//!
//! An open window has no end yet. Stopping it is one rename, and a listing tells all times.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::{Millis, check_name, hostlist};
use crate::record::Text;

pub const MARKS_FOLDER: &str = ".marks";

/// Later times cannot be written as dates.
const YEAR_9999: Millis = 253_370_764_800_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WindowId {
    pub start: Millis,
    pub name: Text,
}

#[derive(Clone, Debug)]
pub struct Mark {
    pub id: WindowId,
    pub end: Option<Millis>,
}

impl Mark {
    pub fn file_name(&self) -> String {
        format!("{}-{}.{}", self.id.start, self.end.map(|end| end.to_string()).unwrap_or_default(), self.id.name)
    }

    pub fn parse(file_name: &str) -> Option<Self> {
        let (times, name) = file_name.split_once('.')?;
        let (start, end) = times.split_once('-')?;
        let time = |text: &str| text.parse().ok().filter(|&time| time < YEAR_9999);
        let start = time(start)?;
        let end = if end.is_empty() { None } else { Some(time(end).filter(|&end| end > start)?) };
        check_name(name).ok().map(|()| Self { id: WindowId { start, name: name.into() }, end })
    }

    pub(super) fn list(marks: &Folder) -> Result<Vec<Self>> {
        Ok(marks.names()?.iter().filter_map(|name| Self::parse(name)).collect())
    }

    /// Nothing if the mark has been renamed since it was listed.
    pub(super) fn roster(&self, marks: &Folder) -> Result<Option<Roster>> {
        let name = self.file_name();
        let parse =
            |json: Vec<u8>| serde_json::from_slice(&json).ok().with_context(|| format!("the mark {name} is damaged"));
        marks.read(&name)?.map(parse).transpose()
    }
}

/// Host lists as they were given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Roster {
    /// The nodes that record the window; all, if absent.
    pub nodes: Option<String>,
    /// The nodes that do the work; all that record, if absent.
    pub participants: Option<String>,
}

/// One node's place in a window.
#[derive(Clone, Debug)]
pub struct Seat {
    /// As the roster spells it.
    pub node: Text,
    pub rank: Option<u32>,
    pub is_participant: bool,
}

impl Roster {
    /// The nodes that are expected to write a row.
    pub fn seats(&self) -> Result<Vec<Seat>> {
        let expand = |list: &Option<String>, flag: &str| {
            list.as_deref().map(hostlist::expand).transpose().with_context(|| format!("{flag} is no host list"))
        };
        let (nodes, participants) = (expand(&self.nodes, "--nodes")?, expand(&self.participants, "--participants")?);
        let mut working: foldhash::HashSet<_> = participants.iter().flatten().collect();
        let seat = |(rank, node): (u32, &String)| Seat {
            node: Arc::from(node.as_str()),
            rank: nodes.is_some().then_some(rank),
            is_participant: participants.is_none() || working.remove(node),
        };
        let seats = (0..).zip(nodes.as_ref().or(participants.as_ref()).into_iter().flatten()).map(seat).collect();
        match working.iter().min() {
            Some(stranger) => anyhow::bail!("{stranger} is among --participants but not among --nodes"),
            None => Ok(seats),
        }
    }

    /// Nothing if the window does not concern the node.
    pub fn seat_of(&self, node: &Text) -> Result<Option<Seat>> {
        let seats = self.seats()?;
        let exact = seats.iter().find(|seat| seat.node == *node);
        let listed = exact.or_else(|| seats.iter().find(|seat| is_same_host(&seat.node, node)));
        let unlisted = || Seat { node: node.clone(), rank: None, is_participant: self.participants.is_none() };
        Ok(listed.cloned().or_else(|| self.nodes.is_none().then(unlisted)))
    }
}

pub fn short_name(host: &str) -> &str {
    host.split_once('.').map_or(host, |(short, _)| short)
}

/// A full host name also matches its first part.
pub fn is_same_host(a: &str, b: &str) -> bool {
    a == b || short_name(a) == b || a == short_name(b)
}
