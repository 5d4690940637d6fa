use std::collections::{BTreeMap, BTreeSet};

pub type LabelSet = BTreeMap<String, String>;

/// Parsed exposition text. Parsing fails on a repeated series or a family in two places.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scrape(pub BTreeMap<(String, LabelSet), f64>);

impl Scrape {
    pub fn parse(text: &str) -> Self {
        let (mut series, mut families, mut family) = (BTreeMap::new(), BTreeSet::new(), "");
        for line in text.split_terminator('\n') {
            if let Some(declared) = line.strip_prefix("# TYPE ") {
                family = declared.split(' ').next().unwrap();
                assert!(families.insert(family), "{family} is declared twice");
            } else if !line.starts_with('#') {
                let (id, value) = line.rsplit_once(' ').unwrap();
                let (name, labels) = id.split_once('{').unwrap_or((id, "}"));
                assert!(name == family || name.strip_suffix("_total") == Some(family), "{line} is outside its family");
                let value: f64 = value.parse().unwrap();
                assert!(value.is_finite(), "{line}");
                assert!(series.insert((name.to_owned(), parse_labels(labels)), value).is_none(), "repeated: {line}");
            }
        }
        Self(series)
    }

    /// The series that a selector such as `rank_step_seconds rank=3 config=a` matches.
    /// `label=` asks for the label to be absent.
    pub fn select(&self, selector: &str) -> Vec<(&LabelSet, f64)> {
        let mut words = selector.split(' ');
        let wanted = words.next().unwrap();
        let matchers: Vec<_> = words.map(|word| word.split_once('=').unwrap()).collect();
        let matches = |name: &str, labels: &LabelSet| {
            name.strip_prefix("rankwatch_").unwrap_or(name) == wanted
                && matchers.iter().all(|(label, value)| labels.get(*label).map_or("", String::as_str) == *value)
        };
        self.0
            .iter()
            .filter(|((name, labels), _)| matches(name, labels))
            .map(|((_, labels), value)| (labels, *value))
            .collect()
    }

    pub fn values(&self, selector: &str) -> Vec<f64> {
        self.select(selector).into_iter().map(|(_, value)| value).collect()
    }

    pub fn has(&self, selector: &str) -> bool {
        !self.select(selector).is_empty()
    }

    #[track_caller]
    pub fn one(&self, selector: &str) -> f64 {
        let found = self.select(selector);
        assert_eq!(found.len(), 1, "{selector} matches {found:?}");
        found[0].1
    }

    /// The distinct values of one label, in order.
    pub fn labels(&self, selector: &str, label: &str) -> Vec<&str> {
        let values = self.select(selector).into_iter().map(|(labels, _)| labels.get(label).map_or("", String::as_str));
        values.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Each rank's memory peak in MiB, in the order of their labels.
    pub fn peaks(&self) -> Vec<f64> {
        self.values("rank_memory_peak_bytes").into_iter().map(|bytes| bytes / super::MIB).collect()
    }

    pub fn keeping(&self, keeps: impl Fn(&str, &LabelSet) -> bool) -> Self {
        Self(
            self.0
                .iter()
                .filter(|((name, labels), _)| keeps(name, labels))
                .map(|(id, value)| (id.clone(), *value))
                .collect(),
        )
    }

    /// Without what only a running server has.
    pub fn of_files(&self) -> Self {
        self.keeping(|name, labels| labels.contains_key("experiment") || name.starts_with("rankwatch_file"))
    }

    /// Only what was measured, without times of writing.
    pub fn measurements(&self) -> Self {
        self.keeping(|name, labels| labels.contains_key("experiment") && name != "rankwatch_result_timestamp_seconds")
    }
}

fn parse_labels(mut text: &str) -> LabelSet {
    let mut labels = LabelSet::new();
    while text != "}" {
        let (name, rest) = text.trim_start_matches(',').split_once("=\"").unwrap();
        let (mut chars, mut value) = (rest.chars(), String::new());
        loop {
            match chars.next().unwrap() {
                '"' => break,
                '\\' => value.push(match chars.next().unwrap() {
                    'n' => '\n',
                    escaped @ ('"' | '\\') => escaped,
                    other => panic!("\\{other} is no escape"),
                }),
                plain => value.push(plain),
            }
        }
        assert!(!value.is_empty() && !value.contains('\r'), "label {name} is {value:?}");
        assert!(labels.insert(name.to_owned(), value).is_none(), "label {name} is repeated");
        text = chars.as_str();
    }
    labels
}
