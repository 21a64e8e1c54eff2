//! The one fact about an MP4 or QuickTime file that GStreamer's demuxer loses, in version 1.22 at least.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The video's description comes before its tables of samples, early in the `moov` box.
const SEARCHED_BYTES: u64 = 1 << 16;
const MOST_BOXES: usize = 16;

/// Whether its `colr` box says that the video has full range.
pub fn has_full_range(path: &Path) -> bool {
    let flags = |movie: Vec<u8>| movie.windows(15).find(|it| it.starts_with(b"colrnclx")).map(|colours| colours[14]);
    movie_box(path).and_then(flags).is_some_and(|flags| flags & 0x80 != 0)
}

fn movie_box(path: &Path) -> Option<Vec<u8>> {
    let (mut file, mut start, mut header) = (File::open(path).ok()?, 0u64, [0; 16]);
    for _ in 0..MOST_BOXES {
        file.read_exact_at(&mut header, start).ok()?;
        let size = match u32::from_be_bytes(*header.first_chunk()?) {
            1 => u64::from_be_bytes(*header.last_chunk()?),
            size => size.into(),
        };
        if &header[4..8] == b"moov" {
            let mut movie = Vec::new();
            file.seek(SeekFrom::Start(start)).ok()?;
            return file.take(size.min(SEARCHED_BYTES)).read_to_end(&mut movie).ok().map(|_| movie);
        }
        start = start.checked_add(size)?;
    }
    None
}
