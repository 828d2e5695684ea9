use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::Globs;

/// A scratch project, which is called `/p` in what the tests expect.
struct Tree(TempDir);

impl Tree {
    fn with(files: &[(&str, &str)]) -> Tree {
        let tree = Tree(tempfile::tempdir().unwrap());
        for (name, text) in files {
            fs::create_dir_all(tree.path(name).parent().unwrap()).unwrap();
            fs::write(tree.path(name), text).unwrap();
        }
        tree
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn show(&self, units: Result<Vec<Unit>>) -> String {
        let line = |unit: &Unit| format!("{} {}", unit.file.display(), unit.flags.join(" "));
        let text = match units {
            Ok(units) => units.iter().map(line).collect::<Vec<_>>().join("\n"),
            Err(error) => format!("{error:#}"),
        };
        text.replace(self.0.path().to_str().unwrap(), "/p")
    }

    fn database(&self, text: &str) -> String {
        fs::write(self.path("compile_commands.json"), text).unwrap();
        self.show(from_database(self.0.path()))
    }

    fn commands(&self, entries: &[(&str, &str)]) -> String {
        let entry = |&(file, command)| json!({"directory": ".", "file": file, "command": command});
        self.database(&json!(entries.iter().map(entry).collect::<Vec<_>>()).to_string())
    }

    /// What is left of `flags`, after the language.
    fn kept(&self, flags: &str) -> String {
        let unit = self.commands(&[("a.c", &format!("cc {flags} a.c -DLAST"))]);
        let rest = unit.strip_prefix("/p/a.c -xc").unwrap_or_else(|| panic!("{flags}: {unit}"));
        assert!(rest.contains(" -DLAST"), "{flags} swallowed the next flag");
        rest.replace(" -DLAST", "").trim().to_owned()
    }
}

#[test]
fn flags_that_change_parsing_are_kept_in_one_spelling() {
    let tree = Tree::with(&[("config.h", "")]);
    #[rustfmt::skip]
    let cases: &[(&str, &[&str])] = &[
        ("-DA=1", &["-DA=1", "-D A=1", "--define-macro A=1", "--define-macro=A=1", "-Wp,-DA=1"]),
        ("-DA=1", &["-Wp,-MD,a.d,-D,A=1", "-Xpreprocessor -DA=1", "-Xclang -D -Xclang A=1"]),
        ("-DA=\"b c\"", &[r#"-DA="\"b c\"""#, r#"'-DA="b c"'"#, r#"-DA=\"b\ c\""#]),
        ("-UA", &["-UA", "-U A", "--undefine-macro=A"]),
        ("-I/p/inc", &["-Iinc", "-I inc", "-I./x/../inc/", "--include-directory=inc", "--include-directory inc"]),
        ("-I=/usr/x", &["-I=/usr/x"]),
        ("-iquote/p", &["-iquote .", "-iquote."]),
        ("-isystem/s", &["-isystem /s", "-isystem/s"]),
        ("-idirafter/s", &["-idirafter /s", "-isystem-after /s", "--include-directory-after=/s"]),
        ("-iwithprefixbeforex", &["-iwithprefixbefore x", "--include-with-prefix-before=x"]),
        ("-imacrosm.h", &["-imacros m.h", "--imacros=m.h"]),
        ("--include=/p/config.h", &["-include config.h", "-includeconfig.h", "--include config.h"]),
        ("--include=/p/config.h", &["--include=config.h", "-include-pch config.h.pch"]),
        ("--include=stddef.h", &["-include stddef.h", "-Xclang -include -Xclang stddef.h"]),
        ("-std=c11", &["-std=c11", "--std=c11", "--std c11", "-std=c11 -std=c++17"]),
        ("--sysroot=/p/root", &["--sysroot root", "--sysroot=root"]),
        ("--target=armv7-none-eabi", &["-target armv7-none-eabi", "--target=armv7-none-eabi"]),
    ];
    for (kept, spellings) in cases {
        for flags in *spellings {
            assert_eq!(tree.kept(flags), *kept, "{flags}");
        }
    }
    let unchanged = "-O2 -pthread -nostdinc -fPIC -fno-exceptions -ftemplate-depth=9 -m32 -mavx2";
    assert_eq!(tree.kept(unchanged), unchanged);
}

#[test]
fn all_other_flags_are_dropped_with_their_values() {
    let tree = Tree::with(&[]);
    #[rustfmt::skip]
    let dropped = [
        "-c", "-S", "-E", "-o a.o", "-oa.o", "-o -Dx", "--output=a.o", "-M", "-MM", "-MD", "-MMD", "-MP",
        "-MF a.d", "-MFa.d", "-MT -Dx", "-MQ a.o", "-MJ a.json", "-Wp,-MD,a.d", "-Wp,-MMD,a.d",
        "-save-temps", "--save-temps=obj", "-ftime-trace", "-ftime-trace=t.json", "--coverage",
        "--serialize-diagnostics a.dia", "-fmodules", "-fmodules-cache-path=m", "-gsplit-dwarf",
        "-module-dependency-dir m", "-Xclang -dependency-file -Xclang a.d", "-Xclang -emit-pch",
        "-Werror", "-Werror=format", "-Wall", "-pedantic-errors", "-Winvalid-pch",
        "-fplugin=p.so", "-fplugin-arg-p-x", "-fpass-plugin=p.so", "-Xclang -load -Xclang p.so",
        "-Xclang=-load -Xclang=p.so", "-Wp,-load,p.so", "-Xclang -add-plugin -Xclang p",
        "-mllvm -load=p.so", "-Xclang -mllvm -Xclang -max", "--config a.cfg", "--config=a.cfg",
        "-specs=a.specs", "-B tools", "-include-pch other.pch", "-fpch-preprocess",
        "-fconserve-stack", "-fno-var-tracking-assignments", "--param max-inline=9", "-fnot-yet-invented",
        "--instrument", "--ct-modules=alloc", "-fsanitize=address", "-g", "-Wl,-z,defs", "-lm",
    ];
    for flags in dropped {
        assert_eq!(tree.kept(flags), "", "{flags}");
    }
}

#[test]
fn the_compilers_name_gives_the_language_and_the_target() {
    let tree = Tree::with(&[]);
    for (command, flags) in [
        ("gcc a.c", "-xc"),
        ("unheard-of a.c", "-xc"),
        ("g++ a.c", "-xc++"),
        ("/usr/bin/clang++-19 a.c", "-xc++"),
        ("coretrace-cxx --instrument a.c", "-xc++"),
        ("clang --driver-mode=g++ a.c", "-xc++"),
        ("g++ -x c a.c", "-xc"),
        ("gcc -xc++ a.c -x none", "-xc++"),
        ("gcc a.c -x c++", "-xc"),
        ("gcc -x c++ -x none a.c", "-xc"),
        ("ccache g++ a.c", "-xc++"),
        ("/bin/sccache distcc c++ a.c", "-xc++"),
        ("distcc -DA a.c", "-xc -DA"),
        ("env -i -u CC CXX=/bin/g++ ccache gcc a.c", "-xc"),
        ("/usr/bin/env -u gcc A=1 g++ a.c", "-xc++"),
        ("afl-gcc a.c", "-xc"),
        ("arm-none-eabi-gcc a.c", "-xc --target=arm-none-eabi"),
        ("ccache /x/aarch64-linux-gnu-g++-12 a.c", "-xc++ --target=aarch64-linux-gnu"),
    ] {
        assert_eq!(tree.commands(&[("a.c", command)]), format!("/p/a.c {flags}"), "{command}");
    }
}

#[test]
fn only_distinct_c_and_cxx_compilations_are_units() {
    let units = Tree::with(&[]).commands(&[
        ("b.cpp", "cc -c b.cpp -o 1.o -Wall -Iinc"),
        ("./b.cpp", "ccache c++ -c b.cpp -o 2.o -I ./inc"),
        ("b.cpp", "c++ -c b.cpp -DSHARED"),
        ("b.cpp", "clang -cc1 -DINNER b.cpp"),
        ("start.S", "cc -c start.S"),
        ("table.c", "cc -x assembler-with-cpp -c table.c"),
        ("view.mm", "c++ -c view.mm"),
        ("kernel.cu", "nvcc -c kernel.cu"),
        ("all.h", "cc -c all.h"),
        ("cmake_pch.hxx.cxx", "c++ -x c++-header -c cmake_pch.hxx.cxx"),
        ("a.inc", "cc -x c -c a.inc"),
    ]);
    assert_eq!(units, "/p/a.inc -xc\n/p/b.cpp -xc++ -DSHARED\n/p/b.cpp -xc++ -I/p/inc");
}

#[test]
fn response_files_start_at_the_entrys_directory() {
    let tree = Tree::with(&[("r/outer", "\u{feff}-DA\r\n@r/inner -o"), ("r/inner", "'-Ia b'")]);
    assert_eq!(tree.kept("@r/outer a.o"), "-DA -I/p/a b");
    assert_eq!(tree.kept("@gone.rsp @a.o.modmap"), "@gone.rsp");
}

#[test]
fn the_files_of_modules_are_kept_with_the_options_that_they_must_match() {
    let tree = Tree::with(&[("a.o.modmap", "-fmodule-output=a.pcm\n-fmodule-file=m:p=b/m.pcm\n")]);
    assert_eq!(tree.kept("-fwrapv @a.o.modmap"), "-fmodule-file=m:p=/p/b/m.pcm -fwrapv");
    assert_eq!(tree.kept("-fprebuilt-module-path=b"), "-fprebuilt-module-path=/p/b");
    assert_eq!(tree.kept("-fmodules -fmodule-file=h.pcm -fwrapv"), "");
    assert_eq!(tree.kept("-fmodules-ts -fmodule-mapper=a.o.modmap"), "");
    assert_eq!(path_in_flag("-fmodule-file=m=/p/m.pcm"), Some("/p/m.pcm"));
}

#[test]
fn cmakes_precompiled_header_becomes_the_headers_that_it_lists() {
    let list = "#pragma GCC system_header\n#include <stdio.h>\n#include \"/src/own.h\"\n";
    let tree = Tree::with(&[("cmake_pch.h", list)]);
    for flags in [
        "-Winvalid-pch -include cmake_pch.h",
        "-Xclang -include-pch -Xclang cmake_pch.h.pch -Xclang -include -Xclang cmake_pch.h",
    ] {
        assert_eq!(tree.kept(flags), "--include=stdio.h --include=/src/own.h");
    }
}

#[test]
fn a_database_may_come_from_any_editor() {
    let text = "\u{feff}[\r\n{\"directory\": \"bü ild\", \"file\": \"../源.c\", \"output\": \"a.o\",\r\n\
        \"command\": \"cc -DUNUSED\", \"arguments\": [\"cc\", \"-DA=\\\"é\\\"\", \"-I.\"]}]\r\n";
    assert_eq!(Tree::with(&[]).database(text), "/p/源.c -xc -DA=\"é\" -I/p/bü ild");
}

#[test]
fn a_parent_step_follows_a_link() {
    let tree = Tree::with(&[("disk/build/x", "")]);
    symlink(tree.path("disk/build"), tree.path("build")).unwrap();
    assert_eq!(tree.kept("-Ibuild/inc -Ibuild/../inc"), "-I/p/build/inc -I/p/disk/inc");
}

#[test]
fn a_bad_database_is_refused_with_the_cause() {
    let tree = Tree::with(&[]);
    assert!(
        tree.show(from_database(tree.0.path()))
            .contains("'/p/compile_commands.json': No such file")
    );
    for (text, cause) in [
        ("", "is not a compile database: EOF"),
        ("[{\"file\": \"a.c\"}]", "missing field `directory` at line 1"),
        ("[]", "lists no C or C++ file"),
        (r#"[{"file": "a.c", "directory": "."}]"#, "the entry for 'a.c': it has no command"),
        (r#"[{"file": "a.c", "directory": ".", "command": "cc 'a"}]"#, "ends inside a quote"),
    ] {
        let error = tree.database(text);
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn named_files_share_the_flags_that_fit_them() {
    let tree = Tree::with(&[("a.c", ""), ("b.cc", ""), ("c.h", ""), ("d.s", "")]);
    let units = |names: &[&str]| {
        let files: Vec<_> = names.iter().map(PathBuf::from).collect();
        tree.show(from_files(&files, &["-std=c++20".to_owned()], tree.0.path()))
    };
    let expected = "/p/a.c -xc\n/p/b.cc -xc++ -std=c++20\n/p/c.h -xc++ -std=c++20";
    assert_eq!(units(&["b.cc", "a.c", "c.h", "./a.c"]), expected);
    assert!(units(&["d.s"]).starts_with("'d.s' is not C or C++"));
    assert!(units(&["e.c"]).starts_with("'e.c' does not exist"));
    assert!(units(&["."]).starts_with("'.' is a folder"));
}

fn selected(include: &[&str], exclude: &[&str], shard: Option<&str>) -> Result<String> {
    let unit = |name| Unit {
        file: Path::new("/p").join(name),
        directory: "/p".into(),
        flags: vec![],
        code_flags: vec![],
    };
    let globs = |all: &[&str]| Globs {
        patterns: all.iter().map(|&one| one.into()).collect(),
        base: "/p".into(),
    };
    let units = ["test/d", "src/b", "src/a", "src/c"].map(unit).into();
    let shard = shard.map(|text| text.parse().unwrap());
    let units = select(units, &globs(include), &globs(exclude), "the test", shard)?;
    Ok(units.iter().map(|unit| unit.file.file_name().unwrap().to_string_lossy()).collect())
}

#[test]
fn exclusion_wins_and_shards_divide_the_rest() -> Result<()> {
    assert_eq!(selected(&[], &[], None)?, "abcd");
    assert_eq!(selected(&["src/*"], &["*/b"], None)?, "ac");
    for (shard, names) in [("1/2", "ad"), ("2/2", "c"), ("9/9", "")] {
        assert_eq!(selected(&[], &["*/b"], Some(shard))?, names);
    }
    assert!(selected(&["lib/*"], &[], None).unwrap_err().to_string().contains("leave no file"));
    Ok(())
}

#[test]
fn a_shard_counts_from_one() {
    for text in ["0/2", "3/2", "1/0", "1", "a/b", "-1/2", "1/2/3"] {
        assert!(text.parse::<Shard>().is_err(), "{text}");
    }
}

#[test]
fn flags_that_shape_code_are_kept_apart_and_never_write_or_load() {
    let kept = ["-fno-omit-frame-pointer", "-fstack-protector-strong", "-fno-builtin-memcpy"];
    let dropped = ["-fpass-plugin=a.so", "-fplugin=a.so", "-fstack-usage", "-ftime-trace", "-flto"];
    let flags: Vec<_> = kept.iter().chain(&dropped).map(|&flag| flag.to_owned()).collect();
    let file = Path::new("/p/a.c");
    let unit =
        Command::read(Compiler::default(), &flags, file, Path::new("/p")).into_unit().unwrap();
    assert_eq!(unit.flags, ["-xc"]);
    assert_eq!(unit.code_flags, kept);
}
