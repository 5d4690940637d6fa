//! Asks chronyd what `chronyc tracking` shows, over its monitoring port, which needs no privilege.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::Duration;

use super::clock::Observation;

/// Short enough to miss no sample.
const TIMEOUT: Duration = Duration::from_millis(60);

/// A request is padded to the length of its reply.
const PACKET_BYTES: usize = 104;

/// Protocol version 6, a request or a reply, command 33; a reply goes on with its format and "success".
const REQUEST: [u8; 6] = [6, 1, 0, 0, 0, 33];
const REPLY: [u8; 10] = [6, 2, 0, 0, 0, 33, 0, 5, 0, 0];

/// Offsets of 32-bit words in the reply.
const REFERENCE: usize = 28;
const STRATUM_AND_LEAP: usize = 52;
const CORRECTION: usize = 68;
const ROOT_DELAY: usize = 92;
const ROOT_DISPERSION: usize = 96;

const LOCAL_REFERENCE: u32 = 0x7f7f_0101;
const LEAP_UNSYNCHRONISED: u32 = 3;

/// Nothing unless chronyd answers and follows a real source.
pub fn observe(address: SocketAddr) -> Option<Observation> {
    let own: IpAddr = match address.ip() {
        ip if ip.is_loopback() => ip,
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    // A new socket each time cannot get the late reply to an earlier request.
    let socket = UdpSocket::bind((own, 0)).ok()?;
    let mut packet = [0; PACKET_BYTES];
    packet[..REQUEST.len()].copy_from_slice(&REQUEST);
    socket.connect(address).and(socket.set_read_timeout(Some(TIMEOUT))).ok()?;
    socket.send(&packet).ok()?;
    let length = socket.recv(&mut packet).ok()?;
    read_tracking(&packet[..length])
}

pub fn read_tracking(packet: &[u8]) -> Option<Observation> {
    if packet.len() < PACKET_BYTES || !packet.starts_with(&REPLY) {
        return None;
    }
    let word = |at: usize| u32::from_be_bytes([packet[at], packet[at + 1], packet[at + 2], packet[at + 3]]);
    if matches!(word(REFERENCE), 0 | LOCAL_REFERENCE) || word(STRATUM_AND_LEAP) & 0xffff == LEAP_UNSYNCHRONISED {
        return None;
    }
    // The correction is what has yet to be added to the clock.
    let offset = -float(word(CORRECTION));
    let error_bound = offset.abs() + float(word(ROOT_DISPERSION)) + float(word(ROOT_DELAY)) / 2.0;
    Some(Observation { offset, error_bound: Some(error_bound).filter(|&bound| bound >= 0.0) })
}

/// chrony's own float: a signed exponent of 7 bits, then a signed coefficient of 25.
fn float(word: u32) -> f64 {
    let (exponent, coefficient) = (word as i32 >> 25, (word << 7) as i32 >> 7);
    f64::from(coefficient) * 2f64.powi(exponent - 25)
}
