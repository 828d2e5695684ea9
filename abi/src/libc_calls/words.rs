//! Everything that the tables in `subjects` are written in.

pub(super) use super::effects::Capture::*;
pub(super) use super::effects::Resource;
pub(super) use super::footprint::Count::*;
pub(super) use super::footprint::When::*;
pub(super) use super::footprint::{
    Footprint, Requests, fills, fills_if, reads, socket_address, span, text, text_if, updates,
    workspace,
};
pub(super) use super::function::{Function, narrow, wide};
pub(super) use super::rule::Rule::{self, *};
pub(super) use crate::symbols::Direction::{Read, Write};
pub(super) use crate::target::LibcStruct::*;
