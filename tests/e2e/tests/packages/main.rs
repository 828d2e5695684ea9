//! The ways to install CoreTrace, and the help that is installed with it.

#[cfg(feature = "long")]
mod cargo_install;
#[cfg(feature = "long")]
mod deb;
#[cfg(feature = "long")]
mod making;
mod manual;
#[cfg(feature = "long")]
mod tarball;
