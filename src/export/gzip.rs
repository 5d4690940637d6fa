//! Pieces deflated on their own, which join into one ordinary gzip stream.

use std::cell::RefCell;

use crc32fast::Hasher;
use flate2::{Compress, Compression, FlushCompress};

const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const EMPTY_FINAL_BLOCK: [u8; 2] = [0x03, 0x00];

thread_local! {
    static DEFLATER: RefCell<Compress> = RefCell::new(Compress::new(Compression::fast(), false));
}

pub struct Piece {
    deflated: Box<[u8]>,
    checksum: u32,
    length: u64,
}

impl Piece {
    pub fn new(text: &[u8]) -> Self {
        // With room for the worst case, one call takes all the input.
        let mut deflated = Vec::with_capacity(text.len() + text.len() / 4 + 64);
        DEFLATER.with_borrow_mut(|deflater| {
            deflater.reset();
            // A sync flush ends on a byte boundary without marking the stream as finished.
            deflater.compress_vec(text, &mut deflated, FlushCompress::Sync).expect("deflate accepts any input");
        });
        Self { deflated: deflated.as_slice().into(), checksum: crc32fast::hash(text), length: text.len() as u64 }
    }
}

pub struct Stream {
    checksum: Hasher,
    length: u64,
}

impl Stream {
    pub fn start(out: &mut Vec<u8>) -> Self {
        out.extend_from_slice(&HEADER);
        Self { checksum: Hasher::new(), length: 0 }
    }

    pub fn append(&mut self, piece: &Piece, out: &mut Vec<u8>) {
        out.extend_from_slice(&piece.deflated);
        self.checksum.combine(&Hasher::new_with_initial_len(piece.checksum, piece.length));
        self.length += piece.length;
    }

    pub fn finish(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&EMPTY_FINAL_BLOCK);
        out.extend_from_slice(&self.checksum.finalize().to_le_bytes());
        out.extend_from_slice(&(self.length as u32).to_le_bytes());
    }
}
