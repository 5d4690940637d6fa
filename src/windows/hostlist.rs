//! Slurm host lists, such as `login,node[01-04,07]-ib`.

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;

use super::{MAX_NAME_BYTES, check_name};

const MAX_HOSTS: usize = 200_000;

/// The hosts in their order, each once.
pub fn expand(list: &str) -> Result<Vec<String>> {
    let mut is_in_brackets = false;
    let separates = |c: char| {
        is_in_brackets = c == '[' || (is_in_brackets && c != ']');
        !is_in_brackets && (c == ',' || c.is_whitespace())
    };
    let mut hosts = Vec::new();
    for item in list.split(separates).filter(|item| !item.is_empty()) {
        hosts.extend(expand_item(item, MAX_HOSTS - hosts.len())?);
    }
    let mut seen = HashSet::default();
    hosts.retain(|host| seen.insert(host.clone()));
    ensure!(!hosts.is_empty(), "the list is empty");
    Ok(hosts)
}

fn expand_item(mut item: &str, room: usize) -> Result<Vec<String>> {
    let mut hosts = vec![String::new()];
    let too_many = || format!("it names more than the limit of {MAX_HOSTS} hosts");
    while let Some((before, rest)) = item.split_once('[') {
        let ranges;
        (ranges, item) = rest.split_once(']').context("a `[` is never closed")?;
        let mut numbers = Vec::new();
        for range in ranges.split(',').map(str::trim) {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let bounds = first.parse::<u32>().ok().zip(last.parse::<u32>().ok()).filter(|(low, high)| low <= high);
            let (low, high) = bounds.with_context(|| format!("{range:?} is no range such as 01-04"))?;
            ensure!(hosts.len() * (numbers.len() + (high - low) as usize + 1) <= room, too_many());
            let length = hosts[0].len() + before.len() + first.len();
            ensure!(length <= MAX_NAME_BYTES, "a host name is longer than the limit of {MAX_NAME_BYTES} bytes");
            numbers.extend((low..=high).map(|number| format!("{number:0width$}", width = first.len())));
        }
        hosts =
            hosts.iter().flat_map(|host| numbers.iter().map(move |number| format!("{host}{before}{number}"))).collect();
    }
    ensure!(hosts.len() <= room, too_many());
    ensure!(!item.contains(']'), "a `]` was never opened");
    hosts.into_iter().map(|host| host + item).map(|host| check_name(&host).map(|()| host)).collect()
}

#[cfg(test)]
mod tests {
    use super::expand;

    #[test]
    fn expands_ranges_with_their_padding() {
        assert_eq!(expand("login, n[08-10,7]-ib,n08-ib").unwrap(), ["login", "n08-ib", "n09-ib", "n10-ib", "n7-ib"]);
        assert_eq!(expand("r[1-2]n[9-10]").unwrap(), ["r1n9", "r1n10", "r2n9", "r2n10"]);
    }

    #[test]
    fn refuses_what_is_no_list_or_too_long_a_one() {
        for (list, cause) in [
            ("n[1-", "never closed"),
            ("n1]", "never opened"),
            ("n[4-1]", "no range"),
            ("", "empty"),
            ("../x", "must start with"),
            ("n[0-4000000000]", "limit"),
            ("n[1-999][1-999]", "limit"),
        ] {
            assert!(expand(list).unwrap_err().to_string().contains(cause), "{list}");
        }
    }
}
