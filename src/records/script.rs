//! The script that a launcher is given. Arguments may hold secrets, so only its file name is ever kept.

use super::template::file_name;
use crate::model::launcher::Launcher;

const ENDINGS: [&str; 16] =
    ["py", "sh", "bash", "csh", "zsh", "pl", "rb", "jl", "js", "php", "lua", "r", "m", "tcl", "jar", "c"];
/// After one of these comes program text, or nothing: there is no script.
const INLINE_OPTIONS: [&str; 6] = ["-", "-c", "-e", "-E", "-lc", "--eval"];
const MAX_NAME_BYTES: usize = 255;

/// `has_quotes` is for HTCondor's `Arguments`, where single quotes keep spaces. Its older `Args` has none.
pub fn name(launcher: Launcher, arguments: &str, has_quotes: bool) -> Option<String> {
    let mut words = words(arguments, has_quotes).enumerate();
    while let Some((index, word)) = words.next() {
        let is_script = match launcher {
            _ if word == "-c" => return None,
            Launcher::Interpreter if INLINE_OPTIONS.contains(&word.as_str()) => return None,
            Launcher::Interpreter if word == "-m" => return plain_file_name(&words.next()?.1),
            _ if word.starts_with('-') || word.contains('=') => false,
            Launcher::Interpreter if index == 0 => true,
            _ => word.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&&*ending.to_ascii_lowercase())),
        };
        if is_script {
            return plain_file_name(&word);
        }
    }
    None
}

/// A quoted command line may end like a script too.
fn plain_file_name(path: &str) -> Option<String> {
    let name = file_name(path);
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "._-+ ".contains(c));
    let may_be_command = name.contains(' ') && name.split(' ').any(|word| word.starts_with('-'));
    (is_plain && !may_be_command && (1..=MAX_NAME_BYTES).contains(&name.len())).then(|| name.to_owned())
}

fn words(arguments: &str, has_quotes: bool) -> impl Iterator<Item = String> {
    let mut is_quoted = false;
    let ends_word = move |c: char| {
        is_quoted ^= has_quotes && c == '\'';
        !is_quoted && c.is_ascii_whitespace()
    };
    let unquoted = move |word: &str| if has_quotes { word.replace('\'', "") } else { word.to_owned() };
    arguments.split(ends_word).filter(|word| !word.is_empty()).map(unquoted)
}

#[test]
fn only_the_scripts_file_name_is_found() {
    for (executable, arguments, expected) in [
        ("python3.12", "/home/ann/big.py --token abc other.py", Some("big.py")),
        ("python3", "-u -W ignore big.py 7", Some("big.py")),
        ("python3", "-m pkg.train secret", Some("pkg.train")),
        ("python3", "'my fit.py' 'a b'", Some("my fit.py")),
        ("bash", "run 7", Some("run")),
        ("java", "-Xmx4g -Dkey=a.py -jar lib/fit.jar in", Some("fit.jar")),
        ("env", "TOKEN=abc python3 fit.py", Some("fit.py")),
        ("apptainer", "exec image.sif Rscript plot.R", Some("plot.R")),
        ("bash", "-c 'login secret; fit.sh'", None),
        ("env", "sh -c 'fit --key secret in.py'", None),
        ("python3", "-X secret", None),
        ("timeout", "60 fit secret", None),
        ("python3", "", None),
    ] {
        assert_eq!(name(Launcher::named(executable).unwrap(), arguments, true).as_deref(), expected, "{arguments}");
    }
    assert_eq!(["fit.sh", "python_fit", "3"].map(Launcher::named), [None; 3]);
}
