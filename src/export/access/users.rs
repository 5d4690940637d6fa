//! Basic auth against bcrypt hashes.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::HeaderMap;
use hyper::header::AUTHORIZATION;
use ring::digest::{SHA256, digest};
use tokio::sync::Semaphore;

/// One hash at a time, so that wrong passwords cannot take more than one core from the node's jobs.
static HASHING: Semaphore = Semaphore::const_new(1);

pub struct Users {
    /// Never empty.
    hashes: BTreeMap<String, String>,
    /// A digest of each user's accepted password. bcrypt takes longer than a scrape, on purpose.
    accepted: Mutex<BTreeMap<String, Vec<u8>>>,
}

impl Users {
    pub fn new(hashes: &BTreeMap<String, String>) -> Result<Option<Self>> {
        // Complaints name no user, since a name and a hash may have been swapped.
        let is_hash =
            |hash: &String| hash.parse::<bcrypt::HashParts>().is_ok_and(|it| (4..=31).contains(&it.get_cost()));
        ensure!(hashes.values().all(is_hash), "a password is not a bcrypt hash; make one with `htpasswd -nBC 10 NAME`");
        Ok((!hashes.is_empty()).then(|| Self { hashes: hashes.clone(), accepted: Mutex::default() }))
    }

    pub async fn admit(&self, request: &HeaderMap) -> bool {
        let Some((user, password)) = credentials(request) else { return false };
        let fingerprint = digest(&SHA256, &password).as_ref().to_vec();
        let accepted = || self.accepted.lock().unwrap_or_else(PoisonError::into_inner);
        if accepted().get(&user) == Some(&fingerprint) {
            return true;
        }
        // An unknown user takes as long as a known one, so that the time does not tell which names exist.
        let Some(hash) = self.hashes.get(&user).or(self.hashes.values().next()).cloned() else { return false };
        let turn = HASHING.acquire().await;
        let matches = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            bcrypt::verify(password, &hash).unwrap_or(false)
        });
        let is_right = matches.await.unwrap_or(false) && self.hashes.contains_key(&user);
        if is_right {
            accepted().insert(user, fingerprint);
        }
        is_right
    }
}

fn credentials(request: &HeaderMap) -> Option<(String, Vec<u8>)> {
    let (scheme, encoded) = request.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let decoded = BASE64_STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let colon = decoded.iter().position(|&byte| byte == b':')?;
    Some((str::from_utf8(&decoded[..colon]).ok()?.to_owned(), decoded[colon + 1..].to_vec()))
}
