use std::path::PathBuf;

use anyhow::Result;

use crate::config::Config;
use crate::demo::{Demo, workload};
use crate::files;
use crate::files::summary::Summary;
use crate::runtime::clock;
use crate::runtime::stop::Stop;

/// The whole pipeline on an embedded broker, on your files or on a generated workload
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  jobsizer demo\n  jobsizer demo history --serve")]
pub struct Args {
    /// Job records in any form
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// One update a line, in place of the table
    #[arg(long)]
    json: bool,
    /// Stay up, and serve the status page and the metrics
    #[arg(long)]
    serve: bool,
    /// Where to serve [default: 127.0.0.1:9464]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
}

impl Args {
    pub fn run(self, mut config: Config) -> Result<()> {
        let rules = config.apply.rules();
        config.service.listen =
            self.listen.unwrap_or(if self.serve { config.service.listen } else { "127.0.0.1:0".into() });
        let reader = config.reader()?;
        files::expand(&self.files)?;
        let mut demo = Demo::start(config, Stop::on_signal()?)?;
        let mut summary = Summary::default();
        if self.files.is_empty() {
            let ads = workload::job_ads(clock::now_s());
            eprintln!("sending {} generated job records through the embedded broker", ads.len());
            ads.iter().try_for_each(|ad| demo.send(ad))?;
        } else {
            files::scan(&self.files, &reader, files::project(&reader), summary.forward(|record| demo.send(record)))?;
        }
        super::print_updates(&demo.finish()?, self.json, &rules)?;
        if !self.files.is_empty() {
            summary.finish()?;
        }
        match self.serve {
            true => eprintln!("the status page is at http://{}/ (Ctrl-C ends it)", demo.service.shared.address),
            false => demo.service.shared.stop.request(),
        }
        demo.service.wait()
    }
}
