//! One Debian package, and what Debian's policy asks of its files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::documents::{self, Origin};
use crate::{File, Tree, VERSION, tool};

const ZSH_IN_A_PREFIX: &str = "share/zsh/site-functions";
const ZSH_IN_DEBIAN: &str = "share/zsh/vendor-completions";

pub struct Package<'a> {
    name: String,
    tree: &'a Tree,
    origin: &'a Origin,
    /// Laid out like a source package, which `dpkg-shlibdeps` and `dpkg-gencontrol` expect.
    source: PathBuf,
    /// Stands for `/`.
    root: PathBuf,
}

impl<'a> Package<'a> {
    pub fn new(tree: &'a Tree, name: &str, origin: &'a Origin) -> Result<Self> {
        let source = tree.empty_folder(&format!("deb/{name}"))?;
        let root = source.join("debian/tmp");
        let documents = root.join("usr/share/doc").join(name);
        fs::create_dir_all(&documents)?;
        fs::create_dir(root.join("DEBIAN"))?;
        fs::write(source.join("debian/changelog"), documents::changelog(origin)?)?;
        fs::copy(source.join("debian/changelog"), documents.join("changelog"))?;
        compress(&documents.join("changelog"))?;
        fs::write(documents.join("copyright"), documents::copyright(tree)?)?;
        Ok(Package { name: name.to_owned(), tree, origin, source, root })
    }

    /// Puts `file` among this package's own documents.
    pub fn add_document(&self, file: &File) -> Result<()> {
        let name = file.place.file_name().context("no name")?;
        self.add(&file.at(Path::new("share/doc").join(&self.name).join(name)))
    }

    pub fn add(&self, file: &File) -> Result<()> {
        let place = match file.place.strip_prefix(ZSH_IN_A_PREFIX) {
            Ok(name) => Path::new(ZSH_IN_DEBIAN).join(name),
            Err(_) => file.place.clone(),
        };
        file.at(&place).install(&self.root.join("usr"))?;
        let path = self.root.join("usr").join(&place);
        if place.starts_with("share/man") {
            compress(&path)?;
        } else if !path.is_symlink() && is_elf(&path) {
            let mut strip = self.tree.tool("strip");
            tool::run(strip.args(["--strip-unneeded", "--remove-section=.comment"]).arg(path))?;
        }
        Ok(())
    }

    /// Makes the file at `place` under `/usr` show in the system's `folder` too.
    pub fn link(&self, folder: &Path, place: &Path) -> Result<()> {
        let inside = self.root.join(folder.strip_prefix("/")?);
        fs::create_dir_all(&inside)?;
        let mut relative = Command::new("realpath");
        relative.args(["--canonicalize-missing", "--no-symlinks", "--relative-to"]).arg(folder);
        let target = tool::run(relative.arg(Path::new("/usr").join(place)))?;
        Ok(symlink(target, inside.join(place.file_name().context("no name")?))?)
    }

    /// Writes the package into `folder`. The libraries that it needs are added to `depends`.
    pub fn seal(self, depends: &[String], fields: &str, folder: &Path) -> Result<PathBuf> {
        let Origin { maintainer, architecture, date } = self.origin;
        let control = format!(
            "Source: coretrace\nSection: devel\nPriority: optional\nMaintainer: {maintainer}\n\n\
             Package: {}\nArchitecture: any\nDepends: ${{shlibs:Depends}}, {}\n{fields}",
            self.name,
            depends.join(", ")
        );
        fs::write(self.source.join("debian/control"), control)?;

        let files = self.files()?;
        let binaries = files.iter().map(|file| self.root.join(file)).filter(|path| is_elf(path));
        // Without warnings, as a plugin takes LLVM's symbols from the clang that loads it.
        let cross_libraries = format!("-l/usr/{}/lib", self.tree.platform.triple);
        tool::run(
            self.dpkg("dpkg-shlibdeps").args(["--warnings=0", &cross_libraries]).args(binaries),
        )?;
        // A cross-compiler's copy of a library is in a package that is named after the real one.
        let variables = self.source.join("debian/substvars");
        let native = fs::read_to_string(&variables)?.replace(&format!("-{architecture}-cross"), "");
        fs::write(variables, native.replace(&format!(":{architecture}"), ""))?;
        tool::run(&mut self.dpkg("dpkg-gencontrol"))?;
        let sums = tool::run(Command::new("md5sum").current_dir(&self.root).args(&files))?;
        fs::write(self.root.join("DEBIAN/md5sums"), sums + "\n")?;
        if files.iter().any(|file| is_public_library(file)) {
            fs::write(self.root.join("DEBIAN/triggers"), "activate-noawait ldconfig\n")?;
        }
        self.set_modes()?;

        let packed = folder.join(format!("{}_{VERSION}_{architecture}.deb", self.name));
        let mut build = Command::new("dpkg-deb");
        build.env("SOURCE_DATE_EPOCH", date.to_string()).args(["--root-owner-group", "--build"]);
        tool::run(build.arg(&self.root).arg(&packed))?;
        Ok(packed)
    }

    fn dpkg(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.current_dir(&self.source).env("DEB_HOST_ARCH", &self.origin.architecture);
        command
    }

    /// The plain files to install, relative to the root.
    fn files(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in WalkDir::new(self.root.join("usr")).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                files.push(entry.path().strip_prefix(&self.root)?.to_owned());
            }
        }
        Ok(files)
    }

    /// Only folders and commands are executable, whatever the umask and the linker did.
    fn set_modes(&self) -> Result<()> {
        for entry in WalkDir::new(&self.root) {
            let entry = entry?;
            let is_command = entry.path().starts_with(self.root.join("usr/bin"));
            let mode = if is_command || entry.file_type().is_dir() { 0o755 } else { 0o644 };
            if !entry.path_is_symlink() {
                fs::set_permissions(entry.path(), fs::Permissions::from_mode(mode))?;
            }
        }
        Ok(())
    }
}

fn compress(path: &Path) -> Result<()> {
    tool::run(Command::new("gzip").args(["--best", "--no-name"]).arg(path)).map(drop)
}

fn is_public_library(file: &Path) -> bool {
    file.parent() == Some("usr/lib".as_ref()) && file.extension() == Some("so".as_ref())
}

fn is_elf(path: &Path) -> bool {
    fs::read(path).is_ok_and(|contents| contents.starts_with(b"\x7fELF"))
}
