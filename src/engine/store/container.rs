//! The one file format of the store: a JSON header and sections of bytes, under a checksum. See docs/engines.md.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use memmap2::Mmap;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const MAGIC: &[u8; 8] = b"JETLENS\0";
const FORMAT: u32 = 1;
const CHECKSUM: Range<usize> = 16..48;
const ALIGNMENT: usize = 64;

/// A memory-mapped file. Files are replaced only by renaming, so a mapping never changes.
pub struct Container {
    map: Mmap,
    /// The first holds the header.
    sections: Vec<Range<usize>>,
}

pub fn map(path: &Path) -> io::Result<Mmap> {
    let file = File::open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    // SAFETY: jetlens never changes a file in place, and holds a mapping only while it loads.
    unsafe { Mmap::map(&file) }
}

impl Container {
    pub fn open(path: &Path) -> Result<Self> {
        let container = Self::open_unchecked(path)?;
        let (before, after) = (&container.map[..CHECKSUM.start], &container.map[CHECKSUM.end..]);
        ensure!(checksum([before, after]) == container.map[CHECKSUM], "it is damaged (its checksum is wrong)");
        Ok(container)
    }

    /// Reads only as much as is asked of it.
    pub fn open_unchecked(path: &Path) -> Result<Self> {
        let map = map(path)?;
        ensure!(map.starts_with(MAGIC) && map.len() >= CHECKSUM.end, "it is damaged, or no file of jetlens");
        let number = |bytes: &[u8]| bytes.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte));
        let format = number(&map[8..12]);
        ensure!(format == FORMAT as usize, "it is damaged, or of a newer jetlens (format {format})");
        let mut end = CHECKSUM.end + 8 * number(&map[12..16]);
        let cut_short = "it is damaged (its length is wrong)";
        let mut sections = Vec::new();
        for length in map.get(CHECKSUM.end..end).context(cut_short)?.chunks(8).map(number) {
            let start = end.next_multiple_of(ALIGNMENT);
            end = start.checked_add(length).filter(|&end| end <= map.len()).context(cut_short)?;
            sections.push(start..end);
        }
        ensure!(end == map.len() && !sections.is_empty(), cut_short);
        Ok(Self { map, sections })
    }

    pub fn header<H: DeserializeOwned>(&self) -> Result<H> {
        serde_json::from_slice(&self.map[self.sections[0].clone()]).context("its header is not what was expected")
    }

    pub fn sections(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.sections[1..].iter().map(|range| &self.map[range.clone()])
    }

    pub fn checksum(&self) -> String {
        self.map[CHECKSUM].iter().map(|byte| format!("{byte:02x}")).collect()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map
    }
}

pub fn write(out: &mut impl Write, header: &impl Serialize, sections: &[&[u8]]) -> io::Result<()> {
    let header = serde_json::to_vec(header)?;
    let sections = [&[&header[..]], sections].concat();
    let start = [&MAGIC[..], &FORMAT.to_le_bytes(), &(sections.len() as u32).to_le_bytes()].concat();
    let lengths: Vec<u8> = sections.iter().flat_map(|section| (section.len() as u64).to_le_bytes()).collect();
    let mut end = CHECKSUM.end + lengths.len();
    let mut rest = vec![&lengths[..]];
    for section in sections {
        let padding = &[0; ALIGNMENT][..end.next_multiple_of(ALIGNMENT) - end];
        end += padding.len() + section.len();
        rest.extend([padding, section]);
    }
    let checksum = checksum([&start[..]].into_iter().chain(rest.iter().copied()));
    [&start[..], checksum.as_bytes()].iter().chain(&rest).try_for_each(|part| out.write_all(part))
}

fn checksum<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> blake3::Hash {
    parts.into_iter().fold(&mut blake3::Hasher::new(), |hasher, part| hasher.update(part)).finalize()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flipped_bit_and_every_truncation_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let open = |bytes: &[u8]| std::fs::write(&path, bytes).map(|()| Container::open(&path)).unwrap();
        let mut bytes = Vec::new();
        write(&mut bytes, &"header", &[b"first", b"", b"third"]).unwrap();
        {
            let container = open(&bytes).unwrap();
            assert_eq!(container.header::<String>().unwrap(), "header");
            assert_eq!(container.sections().collect::<Vec<_>>(), [&b"first"[..], b"", b"third"]);
        }
        for index in 0..bytes.len() {
            assert!(open(&bytes[..index]).is_err(), "cut at {index}");
            for bit in 0..8 {
                bytes[index] ^= 1 << bit;
                assert!(open(&bytes).is_err(), "bit {bit} of byte {index}");
                bytes[index] ^= 1 << bit;
            }
        }
    }
}
