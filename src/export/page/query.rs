//! Which part of a list the page asks for.

use serde::Serialize;

const USUAL_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1000;

#[derive(Default)]
pub struct Query {
    pub name: String,
    pub state: String,
    /// In lower case.
    search: String,
    offset: usize,
    limit: Option<usize>,
}

#[derive(Serialize)]
pub struct Page<T> {
    pub total: usize,
    pub items: Vec<T>,
}

impl Query {
    pub fn parse(text: &str) -> Self {
        let mut query = Self::default();
        for (key, value) in form_urlencoded::parse(text.as_bytes()) {
            match &*key {
                "name" => query.name = value.into(),
                "state" => query.state = value.into(),
                "q" => query.search = value.to_lowercase(),
                "offset" => query.offset = value.parse().unwrap_or(0),
                "limit" => query.limit = value.parse().ok(),
                _ => {}
            }
        }
        query
    }

    pub fn finds(&self, text: &str) -> bool {
        self.search.is_empty() || text.to_lowercase().contains(&self.search)
    }

    /// Describes only the items that are asked for.
    pub fn page<A, B>(&self, all: Vec<A>, describe: impl FnMut(A) -> B) -> Page<B> {
        let (total, limit) = (all.len(), self.limit.unwrap_or(USUAL_LIMIT).min(MAX_LIMIT));
        Page { total, items: all.into_iter().skip(self.offset).take(limit).map(describe).collect() }
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, describe: impl FnMut(T) -> U) -> Page<U> {
        Page { total: self.total, items: self.items.into_iter().map(describe).collect() }
    }
}
