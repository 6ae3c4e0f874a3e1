//! The executables that only start a script, and so do not tell one program from another.

/// In a task's name it stands between the two: `python3 fit.py`.
pub const BEFORE_SCRIPT: char = ' ';

#[rustfmt::skip]
const INTERPRETERS: [&str; 20] = [
    "python", "pypy", "ipython", "perl", "ruby", "julia", "node", "php", "lua", "Rscript", "octave", "tclsh", "cmsRun",
    "sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh",
];
#[rustfmt::skip]
const WRAPPERS: [&str; 18] = [
    "java", "R", "matlab", "root", "env", "time", "timeout", "nice", "singularity", "apptainer", "conda", "mamba",
    "micromamba", "uv", "pixi", "mpirun", "mpiexec", "torchrun",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    /// Its first argument, unless that is an option, is the script.
    Interpreter,
    /// The script comes after arguments of its own.
    Wrapper,
}

impl Launcher {
    /// By an executable's file name, which may end in a version: `python3.12`.
    pub fn named(file_name: &str) -> Option<Self> {
        let name = file_name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        if INTERPRETERS.contains(&name) {
            Some(Self::Interpreter)
        } else {
            WRAPPERS.contains(&name).then_some(Self::Wrapper)
        }
    }
}
