//! A file of records that only grows, so that a kill at any moment leaves the earlier ones whole.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    error::{Kind, Result},
    store::{self, optional},
};

/// Each record is its length in four bytes, then the record in postcard's encoding.
pub struct Log {
    path: PathBuf,
    /// Where the last whole record ends.
    length: u64,
}

impl Log {
    /// Also returns the records so far. Nothing is made until one is appended.
    pub fn open<T: DeserializeOwned>(path: &Path) -> Result<(Self, Vec<T>)> {
        let bytes = optional(fs_err::read(path))?.unwrap_or_default();
        let (mut records, mut rest) = (Vec::new(), &bytes[..]);
        // A kill leaves the last record short, and a power cut can leave zeros.
        while let Some((length, after)) = rest.split_first_chunk()
            && let length @ 1.. = u32::from_le_bytes(*length) as usize
            && let Some((record, after)) = after.split_at_checked(length)
        {
            records.push(postcard::from_bytes(record).map_err(|cause| {
                Kind::Io.error(format!("{} is damaged: {cause}", path.display()))
            })?);
            rest = after;
        }
        let length = (bytes.len() - rest.len()) as u64;
        let path = path.into();
        Ok((Self { path, length }, records))
    }

    /// With `flush`, the record survives a power cut too.
    pub fn append(&mut self, record: &impl Serialize, flush: bool) -> Result<()> {
        let bytes = encode(record)?;
        if self.length == 0 {
            fs_err::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
        }
        let mut options = fs_err::OpenOptions::new();
        let mut file = options.create(true).append(true).open(&self.path)?;
        if file.metadata()?.len() != self.length {
            file.set_len(self.length)?;
        }
        file.write_all(&bytes)?;
        if flush {
            rustix::fs::fsync(&file)?;
        }
        self.length += bytes.len() as u64;
        Ok(())
    }

    /// Makes `record` the only one.
    pub fn replace(&mut self, record: &impl Serialize) -> Result<()> {
        let bytes = encode(record)?;
        store::write_atomic(&self.path, &bytes)?;
        self.length = bytes.len() as u64;
        Ok(())
    }

    /// Whether another process has appended since this one last did.
    pub fn is_stale(&self) -> bool {
        fs_err::metadata(&self.path).map_or(0, |found| found.len()) != self.length
    }
}

fn encode(record: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = postcard::to_extend(record, vec![0; 4]).map_err(io::Error::other)?;
    let length = u32::try_from(bytes.len() - 4).map_err(io::Error::other)?;
    bytes[..4].copy_from_slice(&length.to_le_bytes());
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_that_was_cut_short_is_dropped_and_the_log_goes_on() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("log");
        let (mut log, _) = Log::open::<String>(&path).unwrap();
        log.append(&"first", false).unwrap();
        log.append(&"second", false).unwrap();
        let whole = fs_err::read(&path).unwrap();
        fs_err::write(&path, &whole[..whole.len() - 1]).unwrap();

        let (mut log, _) = Log::open::<String>(&path).unwrap();
        log.append(&"third", false).unwrap();
        assert_eq!(Log::open::<String>(&path).unwrap().1, ["first", "third"]);
    }
}
