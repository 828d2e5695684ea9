//! What passes between the driver and a worker, which are the same build of the same program.

use std::io::{Read, Write};
use std::path::PathBuf;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::examine::Task;
use crate::link::Request;
use crate::models::Models;

#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Its result is an [`Examination`](crate::examine::Examination).
    Examine { task: Task, directory: PathBuf },
    /// Its result is an [`Answer`](crate::link::Answer).
    Link { module: ByteBuf, models: Models, request: Request },
}

/// The error says why the analyzer itself gave up.
pub type Reply<T> = Result<T, String>;

/// The length comes first, because the stream stays open.
pub fn send(mut stream: impl Write, message: &impl Serialize) -> Result<()> {
    let bytes = postcard::to_stdvec(message)?;
    stream.write_all(&(bytes.len() as u64).to_le_bytes())?;
    stream.write_all(&bytes)?;
    Ok(stream.flush()?)
}

pub fn receive<T: DeserializeOwned>(mut stream: impl Read) -> Result<T> {
    let mut length = [0; size_of::<u64>()];
    stream.read_exact(&mut length)?;
    let mut bytes = Vec::new();
    stream.take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
    Ok(postcard::from_bytes(&bytes)?)
}
