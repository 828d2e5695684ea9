//! Gets the answers about parsed units, from the cache or from workers.

use std::mem;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;

use super::answers::Answers;
use super::protocol::Job;
use super::session::{Outcome, Session};
use super::shelf::{self, Shelf, Shelved};
use super::{Failure, Options};
use crate::input::Unit;
use crate::link::{Answer, Goal, Request};

pub struct Backend<'a> {
    session: &'a Session<'a>,
    options: &'a Options,
    models_digest: blake3::Hash,
    shelf: Shelf,
}

/// A unit between its parse and its check.
pub struct Parsed<'a> {
    unit: &'a Unit,
    module: Shelved,
    digest: blake3::Hash,
    progress: Mutex<Progress>,
}

struct Progress {
    /// The time that workers have had for the unit.
    spent: Duration,
    answers: Answers,
    failure: Option<Failure>,
}

impl Parsed<'_> {
    pub fn failure(self) -> Option<Failure> {
        lock(&self.progress).failure.take()
    }
}

impl<'a> Backend<'a> {
    pub fn new(session: &'a Session<'a>, options: &'a Options) -> Result<Backend<'a>> {
        Ok(Backend {
            session,
            options,
            models_digest: blake3::hash(&postcard::to_stdvec(&options.models)?),
            shelf: Shelf::new(shelf::MEMORY_BYTES, options.scratch_root),
        })
    }

    /// Takes over the module of a unit whose parse took `spent`.
    pub fn admit(
        &self,
        unit: &'a Unit,
        module: Vec<u8>,
        spent: Duration,
        is_cached: bool,
    ) -> Result<Parsed<'a>> {
        let slot = self.session.answers_slot(unit)?;
        let answers = slot.as_ref().map(Answers::load).unwrap_or_default();
        Ok(Parsed {
            unit,
            digest: blake3::hash(&module),
            module: self.shelf.put(module, is_cached)?,
            progress: Progress { spent, answers, failure: None }.into(),
        })
    }

    /// Gives `None` once the unit has failed. An error is not the unit's fault, and ends the run.
    pub fn ask(&self, parsed: &Parsed, request: Request) -> Result<Option<Answer>> {
        let progress = &mut *lock(&parsed.progress);
        if progress.failure.is_some() {
            return Ok(None);
        }
        let is_last = matches!(request.goal, Goal::Check { .. });
        let answer = match self.answer(parsed, request, progress)? {
            Ok(answer) => answer,
            Err(failure) => {
                progress.failure = Some(failure);
                return Ok(None);
            }
        };
        if is_last && let Some(slot) = self.session.answers_slot(parsed.unit)? {
            mem::take(&mut progress.answers).store(&slot)?;
        }
        Ok(Some(answer))
    }

    fn answer(
        &self,
        parsed: &Parsed,
        request: Request,
        Progress { spent, answers, .. }: &mut Progress,
    ) -> Result<Result<Answer, Failure>> {
        let mut question = blake3::Hasher::new();
        question.update(self.models_digest.as_bytes()).update(&postcard::to_stdvec(&request)?);
        let key =
            |module: blake3::Hash| question.clone().update(module.as_bytes()).finalize().into();
        if let Some(answer) = answers.get(&key(parsed.digest)) {
            return Ok(Ok(answer));
        }
        let module = match self.shelf.get(&parsed.module)? {
            Some(module) => module.into(),
            // If another run has removed the cache's entry, this parses the unit again.
            None => match self.session.analyze(parsed.unit)? {
                Outcome::Examined { examined, .. } => examined.facts.module,
                Outcome::Failed(failure) => return Ok(Err(failure)),
            },
        };
        let key = key(blake3::hash(&module));
        let job = Job::Link { module, models: self.options.models.clone(), request };
        let answer = self.session.workers.run::<Answer>(&job, spent)?;
        Ok(answer
            .inspect(|answer| answers.insert(key, answer.clone()))
            .map_err(|fault| fault.of(parsed.unit)))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic in the driver ends the run")
}
