//! The Trace Event JSON that Perfetto opens: a track of calls for each thread, and one of live heap
//! bytes for each process.

use std::collections::BTreeMap;
use std::io::{self, Write};

use coretrace_abi::tracing::Outcome;

use super::{EventKind, Recording, Thread, TraceEvent};

pub struct Timeline<W> {
    output: W,
    /// The recording's names, already quoted as JSON strings.
    names: Vec<String>,
    /// The live heap bytes of each process.
    live: BTreeMap<u32, u64>,
}

impl<W: Write> Timeline<W> {
    pub fn start(mut output: W, recording: &Recording) -> io::Result<Self> {
        let names: Vec<_> =
            recording.names.iter().map(|n| serde_json::json!(n).to_string()).collect();
        write!(output, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
        let mut separator = "";
        for (Thread { process, id }, pieces) in &recording.threads {
            let name = &names[recording.name(pieces[pieces.len() - 1].program)];
            for track in ["process_name", "thread_name"] {
                writeln!(output, "{}", std::mem::replace(&mut separator, ","))?;
                write!(output, r#"{{"ph":"M","pid":{process},"tid":{id},"name":"{track}","#)?;
                write!(output, r#""args":{{"name":{name}}}}}"#)?;
            }
        }
        Ok(Timeline { output, names, live: BTreeMap::new() })
    }

    pub fn add(
        &mut self,
        &TraceEvent { thread: Thread { process, id }, time, kind }: &TraceEvent,
    ) -> io::Result<()> {
        let output = &mut self.output;
        let (micro, nano) = (time / 1000, time % 1000);
        write!(output, ",\n{{\"pid\":{process},\"tid\":{id},\"ts\":{micro}.{nano:03},")?;
        match kind {
            EventKind::Enter { function, .. } => {
                write!(output, r#""ph":"B","name":{}}}"#, self.names[function])
            }
            EventKind::Exit { returned: Some(returned), .. }
                if returned.outcome != Outcome::Void =>
            {
                write!(output, r#""ph":"E","args":{{"ret":"{returned}"}}}}"#)
            }
            EventKind::Exit { .. } => write!(output, r#""ph":"E"}}"#),
            EventKind::Allocate(block) | EventKind::Release(block) => {
                let live = self.live.entry(process).or_default();
                *live = match kind {
                    EventKind::Allocate(_) => live.saturating_add(block.size),
                    _ => live.saturating_sub(block.size),
                };
                write!(output, r#""ph":"C","name":"live heap","args":{{"bytes":{live}}}}}"#)
            }
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        writeln!(self.output, "\n]}}")?;
        self.output.flush()
    }
}
