# For `promtool test rules`. Each case has a sample a minute, and a healthy neighbour that must stay quiet.
rule_files: [../../helm/jobsizer/files/alerts.yaml]

tests:
  - name: one replica fails, then the other, then both vanish
    interval: 1m
    input_series:
      - {series: 'up{job="jobsizer", instance="a"}', values: 0x40}
      - {series: 'up{job="jobsizer", instance="b"}', values: 1x20 0x19}
    alert_rule_test:
      - {alertname: JobsizerDown, eval_time: 30m}
      - alertname: JobsizerDown
        eval_time: 31m
        exp_alerts: &down
          - exp_labels: {job: jobsizer, severity: warning}
            exp_annotations: {summary: No replica of jobsizer answers.}
      - {alertname: JobsizerDown, eval_time: 70m, exp_alerts: *down}

  - name: a spare replica is no fault, but losing every partition is
    interval: 1m
    input_series:
      - {series: 'jobsizer_partitions{instance="a"}', values: 12x20 0x19}
      - {series: 'jobsizer_partitions{instance="spare"}', values: 0x40}
    alert_rule_test:
      - {alertname: JobsizerOwnsNoPartitions, eval_time: 25m}
      - alertname: JobsizerOwnsNoPartitions
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No replica owns a partition, so no advice is published."}

  - name: input is stale only when it is on every replica
    interval: 1m
    input_series:
      - {series: 'jobsizer_newest_record_age_seconds{instance="a"}', values: 9000+60x120}
      - {series: 'jobsizer_newest_record_age_seconds{instance="b"}', values: 0+60x120}
    alert_rule_test:
      - {alertname: JobsizerInputStale, eval_time: 60m}
      - alertname: JobsizerInputStale
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The newest job record is more than an hour old.}

  - name: lag adds up over replicas, but for those that replay
    interval: 1m
    input_series:
      - {series: 'jobsizer_consumer_lag_records{instance="a", role="router"}', values: 60000x30}
      - {series: 'jobsizer_consumer_lag_records{instance="b", role="router"}', values: 60000x30}
      - {series: 'jobsizer_consumer_lag_records{instance="c", role="sizer"}', values: 900000x30}
      - {series: 'jobsizer_replay_partitions{instance="a"}', values: 0x30}
      - {series: 'jobsizer_replay_partitions{instance="b"}', values: 0x30}
      - {series: 'jobsizer_replay_partitions{instance="c"}', values: 3x30}
    alert_rule_test:
      - {alertname: JobsizerLagging, eval_time: 10m}
      - alertname: JobsizerLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {role: router, severity: warning}
            exp_annotations: {summary: "The router is more than 100,000 records behind."}

  - name: a loop that stands still for minutes, and not one that pauses
    interval: 1m
    input_series:
      - {series: 'jobsizer_loop_silence_seconds{instance="a", role="router"}', values: 0 70 0x9}
      - {series: 'jobsizer_loop_silence_seconds{instance="a", role="sizer"}', values: 0+60x10}
    alert_rule_test:
      - {alertname: JobsizerStalled, eval_time: 3m}
      - alertname: JobsizerStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, role: sizer, severity: warning}
            exp_annotations: {summary: The sizer at a has stopped moving.}

  - name: a lost note on a bad record
    interval: 1m
    input_series:
      - {series: 'jobsizer_rejects_lost_total{instance="a"}', values: 0x5 1x10}
      - {series: 'jobsizer_rejects_lost_total{instance="b"}', values: 0x15}
    alert_rule_test:
      - alertname: JobsizerLosingRejects
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, severity: info}
            exp_annotations: {summary: a cannot note bad records in the rejects topic.}

  - name: holds, lost attempts and rescues beyond what a ladder plans, even if no job finishes
    interval: 1m
    input_series:
      - {series: 'jobsizer_tuned_jobs_total{namespace="stuck", resource="memory"}', values: 0x40}
      - {series: 'jobsizer_tuned_job_holds_total{namespace="stuck", resource="memory"}', values: 0+1x40}
      - {series: 'jobsizer_tuned_jobs_total{namespace="bad", resource="memory"}', values: 0+100x40}
      - {series: 'jobsizer_tuned_jobs_total{namespace="bad", resource="disk"}', values: 0+50x40}
      - {series: 'jobsizer_tuned_job_lost_attempts_total{namespace="bad"}', values: 0+30x40}
      - {series: 'jobsizer_tuned_job_rescues_total{namespace="bad"}', values: 0+25x40}
      - {series: 'jobsizer_tuned_jobs_total{namespace="planned", resource="memory"}', values: 0+100x40}
      - {series: 'jobsizer_tuned_job_holds_total{namespace="planned", resource="memory"}', values: 0+8x40}
      - {series: 'jobsizer_tuned_job_lost_attempts_total{namespace="planned"}', values: 0+8x40}
      - {series: 'jobsizer_tuned_job_rescues_total{namespace="planned"}', values: 0+8x40}
      - {series: 'jobsizer_planned_retry_ratio{namespace="stuck"}', values: 0.08x40}
      - {series: 'jobsizer_planned_retry_ratio{namespace="bad"}', values: 0.08x40}
      - {series: 'jobsizer_planned_retry_ratio{namespace="planned"}', values: 0.08x40}
      - {series: 'jobsizer_planned_retry_ratio{namespace="bold"}', values: 0.3x40}
      - {series: 'jobsizer_ended_jobs_total{namespace="bad", treatment="edited"}', values: 0+100x40}
      - {series: 'jobsizer_ended_jobs_total{namespace="planned", treatment="edited"}', values: 0+100x40}
      - {series: 'jobsizer_ended_jobs_total{namespace="bold", treatment="edited"}', values: 0+100x40}
      - {series: 'jobsizer_tuned_jobs_total{namespace="bold", resource="memory"}', values: 0+100x40}
      - {series: 'jobsizer_tuned_job_holds_total{namespace="bold", resource="memory"}', values: 0+30x40}
      - {series: 'jobsizer_tuned_job_lost_attempts_total{namespace="bold"}', values: 0+30x40}
      - {series: 'jobsizer_tuned_job_rescues_total{namespace="bold"}', values: 0+30x40}
    alert_rule_test:
      - alertname: JobsizerTunedJobsHeldOften
        eval_time: 30m
        exp_alerts:
          - exp_labels: {namespace: stuck, resource: memory, severity: warning}
            exp_annotations: {summary: Many jobs with tuned memory are put on hold for it.}
      - alertname: JobsizerTunedJobsLoseAttempts
        eval_time: 30m
        exp_alerts:
          - exp_labels: {namespace: bad, severity: warning}
            exp_annotations: {summary: Attempts lost at a limit are 30% of the tuned jobs that finish.}
      - alertname: JobsizerTunedJobsRescued
        eval_time: 30m
        exp_alerts:
          - exp_labels: {namespace: bad, severity: warning}
            exp_annotations: {summary: 25% of tuned jobs finish only after a rescue.}

  - name: rejections count as a share of all records
    interval: 1m
    input_series:
      - {series: 'jobsizer_records_total{namespace="bad", outcome="used"}', values: 0+90x40}
      - {series: 'jobsizer_records_total{namespace="bad", outcome="rejected"}', values: 0+10x40}
      - {series: 'jobsizer_records_total{namespace="busy", outcome="used"}', values: 0+9900x40}
      - {series: 'jobsizer_records_total{namespace="busy", outcome="rejected"}', values: 0+100x40}
      - {series: 'jobsizer_records_total{namespace="idle", outcome="rejected"}', values: 0x40}
    alert_rule_test:
      - alertname: JobsizerRejectingRecords
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: bad, severity: warning}
            exp_annotations: {summary: 10% of job records are rejected.}

  - name: a replay is stuck when it stands still or has not begun, not when it is long
    interval: 1m
    input_series:
      - {series: 'jobsizer_ready{instance="stuck"}', values: 0x60}
      - {series: 'jobsizer_replay_remaining_records{instance="stuck"}', values: 900-10x10 800x49}
      - {series: 'jobsizer_ready{instance="no-kafka"}', values: 0x60}
      - {series: 'jobsizer_replay_remaining_records{instance="no-kafka"}', values: 0x60}
      - {series: 'jobsizer_ready{instance="slow"}', values: 0x60}
      - {series: 'jobsizer_replay_remaining_records{instance="slow"}', values: 900-10x60}
      - {series: 'jobsizer_ready{instance="done"}', values: 1x60}
      - {series: 'jobsizer_replay_remaining_records{instance="done"}', values: 0x60}
    alert_rule_test:
      - alertname: JobsizerReplayStuck
        eval_time: 50m
        exp_alerts:
          - exp_labels: {instance: stuck, severity: warning}
            exp_annotations: {summary: "stuck is not ready, and is getting no closer."}
          - exp_labels: {instance: no-kafka, severity: warning}
            exp_annotations: {summary: "no-kafka is not ready, and is getting no closer."}

  - name: evictions are reported for an hour
    interval: 1m
    input_series:
      - {series: 'jobsizer_tasks_evicted_total{instance="a"}', values: 0x10 50x90}
    alert_rule_test:
      - alertname: JobsizerEvictingTasks
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, severity: info}
            exp_annotations: {summary: "a has reached window.max_tasks, and forgets tasks."}
      - {alertname: JobsizerEvictingTasks, eval_time: 90m}

  - name: harm needs both a count and a share beyond the plan, of jobs tuned for that resource
    interval: 1m
    input_series:
      - {series: 'jobsizer_tuned_jobs_total{namespace="bad", resource="wall_time"}', values: 0+100x90}
      - {series: 'jobsizer_tuned_jobs_total{namespace="bad", resource="memory"}', values: 0+25x90}
      - {series: 'jobsizer_tuned_job_overruns_total{namespace="bad"}', values: 0+8x90}
      - {series: 'jobsizer_tuned_job_kills_total{namespace="bad", resource="wall_time"}', values: 0+1x90}
      - {series: 'jobsizer_tuned_job_kills_total{namespace="bad", resource="memory"}', values: 0+5x90}
      - {series: 'jobsizer_tuned_jobs_total{namespace="busy", resource="wall_time"}', values: 0+1000x90}
      - {series: 'jobsizer_tuned_job_overruns_total{namespace="busy"}', values: 0+10x90}
      - {series: 'jobsizer_tuned_jobs_total{namespace="tiny", resource="wall_time"}', values: 0x40 4x49}
      - {series: 'jobsizer_tuned_job_overruns_total{namespace="tiny"}', values: 0x40 2x49}
      - {series: 'jobsizer_tuned_job_kills_total{namespace="tiny", resource="wall_time"}', values: 0x40 2x49}
      - {series: 'jobsizer_planned_retry_ratio{namespace="bad"}', values: 0.08x90}
      - {series: 'jobsizer_planned_retry_ratio{namespace="planned"}', values: 0.08x90}
      - {series: 'jobsizer_planned_retry_ratio{namespace="tiny"}', values: 0.08x90}
      - {series: 'jobsizer_planned_retry_ratio{namespace="careful"}', values: 0x90}
      - {series: 'jobsizer_tuned_jobs_total{namespace="planned", resource="memory"}', values: 0+100x90}
      - {series: 'jobsizer_tuned_job_kills_total{namespace="planned", resource="memory"}', values: 0+8x90}
      - {series: 'jobsizer_tuned_jobs_total{namespace="careful", resource="memory"}', values: 0+100x90}
      - {series: 'jobsizer_tuned_job_kills_total{namespace="careful", resource="memory"}', values: 0+8x90}
      - {series: 'jobsizer_tuned_jobs_total{namespace="tiny", resource="memory"}', values: 0+1x90}
      - {series: 'jobsizer_tuned_job_kills_total{namespace="tiny", resource="memory"}', values: 0x40 12x49}
      - {series: 'jobsizer_tuned_jobs_total{namespace="short", resource="wall_time"}', values: 0+100x90}
      - {series: 'jobsizer_tuned_job_kills_total{namespace="short", resource="wall_time"}', values: 0+4x90}
      - {series: 'jobsizer_tuned_job_evictions_total{namespace="bad"}', values: 0+3x90}
      - {series: 'jobsizer_tuned_job_evictions_total{namespace="busy"}', values: 0+10x90}
      - {series: 'jobsizer_ended_jobs_total{namespace="bad", treatment="edited"}', values: 0+100x90}
      - {series: 'jobsizer_tuned_job_bad_ends_total{namespace="bad", cause="killed"}', values: 0+5x90}
      - {series: 'jobsizer_tuned_job_bad_ends_total{namespace="bad", cause="failed"}', values: 0+0x90}
      - {series: 'jobsizer_ended_jobs_total{namespace="planned", treatment="edited"}', values: 0+100x90}
      - {series: 'jobsizer_tuned_job_bad_ends_total{namespace="planned", cause="killed"}', values: 0+0x90}
      - {series: 'jobsizer_tuned_job_bad_ends_total{namespace="planned", cause="failed"}', values: 0+9x90}
    alert_rule_test:
      - alertname: JobsizerTunedJobsOverrun
        eval_time: 80m
        exp_alerts:
          - exp_labels: {namespace: bad, severity: warning}
            exp_annotations: {summary: 8% of tuned jobs run longer than advised.}
      - alertname: JobsizerTunedJobsKilled
        eval_time: 80m
        exp_alerts:
          - exp_labels: {namespace: bad, resource: memory, severity: critical}
            exp_annotations: {summary: 20% of jobs with tuned memory are killed for it.}
          - exp_labels: {namespace: careful, resource: memory, severity: critical}
            exp_annotations: {summary: 8% of jobs with tuned memory are killed for it.}
          - exp_labels: {namespace: short, resource: wall_time, severity: critical}
            exp_annotations: {summary: 4% of jobs with tuned wall_time are killed for it.}
      - alertname: JobsizerTunedJobsEvicted
        eval_time: 80m
        exp_alerts:
          - exp_labels: {namespace: bad, severity: warning}
            exp_annotations: {summary: 3% of tuned jobs outlast the advised time and are evicted.}
      - alertname: JobsizerTunedJobsLost
        eval_time: 80m
        exp_alerts:
          - exp_labels: {namespace: bad, severity: critical}
            exp_annotations: {summary: "5% of edited jobs are killed at a limit of jobsizer's, and do not run again."}

  - name: rescues are high when they are many and a large share, and held jobs when they stay
    interval: 1m
    input_series:
      - {series: 'jobsizer_agent_rescues_total{instance="bad", resource="memory"}', values: 0+1x70}
      - {series: 'jobsizer_agent_jobs_edited_total{instance="bad"}', values: 0+2x70}
      - {series: 'jobsizer_agent_rescues_total{instance="ladder", resource="memory"}', values: 0+1x70}
      - {series: 'jobsizer_agent_jobs_edited_total{instance="ladder"}', values: 0+15x70}
      - {series: 'jobsizer_agent_rescues_total{instance="few", resource="memory"}', values: 0x30 3x39}
      - {series: 'jobsizer_agent_jobs_edited_total{instance="few"}', values: 0x30 3x39}
      - {series: 'jobsizer_agent_held_jobs{instance="bad"}', values: 4x70}
      - {series: 'jobsizer_agent_held_jobs{instance="few"}', values: 0x60 4x9}
    alert_rule_test:
      - alertname: JobsizerRescuesHigh
        eval_time: 70m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations: {summary: The agent at bad has to rescue many of the jobs that it edits.}
      - alertname: JobsizerTunedJobsHeld
        eval_time: 70m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations: {summary: "4 edited jobs at bad are on hold at a limit, and stay there."}

  - name: an agent is silent when it is down or hangs
    interval: 1m
    input_series:
      - {series: 'up{job="jobsizer-agent", instance="down"}', values: 0x40}
      - {series: 'up{job="jobsizer-agent", instance="hung"}', values: 1x40}
      - {series: 'up{job="jobsizer-agent", instance="well"}', values: 1x40}
      - {series: 'jobsizer_agent_last_sweep_timestamp_seconds{instance="hung"}', values: 60x40}
      - {series: 'jobsizer_agent_last_sweep_timestamp_seconds{instance="well"}', values: 0+60x40}
    alert_rule_test:
      - alertname: JobsizerAgentSilent
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: jobsizer-agent, instance: down, severity: warning}
            exp_annotations: {summary: "The agent at down is down, or has stopped sweeping."}
          - exp_labels: {instance: hung, severity: warning}
            exp_annotations: {summary: "The agent at hung is down, or has stopped sweeping."}

  - name: an agent is failing when most sweeps do
    interval: 1m
    input_series:
      - {series: 'jobsizer_agent_sweeps_total{instance="a", result="ok"}', values: 7x40}
      - {series: 'jobsizer_agent_sweeps_total{instance="a", result="failed"}', values: 0+1x40}
      - {series: 'jobsizer_agent_sweeps_total{instance="b", result="ok"}', values: 0+1x40}
      - {series: 'jobsizer_agent_sweeps_total{instance="b", result="failed"}', values: 0x20 1x19}
    alert_rule_test:
      - alertname: JobsizerAgentFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: Most sweeps of the agent at a fail.}

  - name: a feed's gap is reported for an hour, also one that was found at its start
    interval: 1m
    input_series:
      - {series: 'jobsizer_feed_gaps_total{instance="later"}', values: 0x10 1x90}
      - {series: 'jobsizer_feed_gaps_total{instance="at-start"}', values: 1x100}
      - {series: 'process_start_time_seconds{instance="at-start"}', values: 0x100}
      - {series: 'jobsizer_feed_gaps_total{instance="well"}', values: 0x100}
    alert_rule_test:
      - alertname: JobsizerFeedGap
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: later, severity: warning}
            exp_annotations: {summary: The feed at later may have lost job records.}
          - exp_labels: {instance: at-start, severity: warning}
            exp_annotations: {summary: The feed at at-start may have lost job records.}
      - alertname: JobsizerFeedGap
        eval_time: 90m

  - name: a feed is stalled when it is down or Kafka is behind it
    interval: 1m
    input_series:
      - {series: 'up{job="jobsizer-feed", instance="down"}', values: 0x40}
      - {series: 'jobsizer_feed_caught_up_timestamp_seconds{instance="behind"}', values: 60x40}
      - {series: 'jobsizer_feed_caught_up_timestamp_seconds{instance="well"}', values: 0+60x40}
    alert_rule_test:
      - alertname: JobsizerFeedStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: jobsizer-feed, instance: down, severity: warning}
            exp_annotations: {summary: "The feed at down is down, or cannot reach Kafka."}
          - exp_labels: {instance: behind, severity: warning}
            exp_annotations: {summary: "The feed at behind is down, or cannot reach Kafka."}

  - name: lost input is reported for an hour, also a loss that was found at the start
    interval: 1m
    input_series:
      - {series: 'jobsizer_input_records_lost_total{instance="later"}', values: 0x10 60x90}
      - {series: 'jobsizer_input_records_lost_total{instance="at-start"}', values: 60x100}
      - {series: 'process_start_time_seconds{instance="at-start"}', values: 0x100}
      - {series: 'jobsizer_input_records_lost_total{instance="well"}', values: 0x100}
      - {series: 'jobsizer_input_topics_replaced_total{instance="later"}', values: 0x10 1x90}
      - {series: 'jobsizer_input_topics_replaced_total{instance="well"}', values: 0x100}
    alert_rule_test:
      - alertname: JobsizerInputLost
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: later, severity: warning}
            exp_annotations: {summary: Job records left the input topic before later read them.}
          - exp_labels: {instance: at-start, severity: warning}
            exp_annotations: {summary: Job records left the input topic before at-start read them.}
      - alertname: JobsizerInputLost
        eval_time: 90m
      - alertname: JobsizerInputReplaced
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: later, severity: warning}
            exp_annotations: {summary: later found an input topic deleted and made again.}
      - alertname: JobsizerInputReplaced
        eval_time: 90m

  - name: an agent that is cut off and a feed with no file are reported within ten minutes, and a short outage is not
    interval: 1m
    input_series:
      - {series: 'jobsizer_agent_advice_fresh_timestamp_seconds{instance="cut-off"}', values: 0x20}
      - {series: 'jobsizer_agent_advice_fresh_timestamp_seconds{instance="back"}', values: 0x4 300+60x15}
      - {series: 'jobsizer_agent_advice_fresh_timestamp_seconds{instance="well"}', values: 0+60x20}
      - {series: 'jobsizer_feed_missing_paths{instance="mistyped"}', values: 1x20}
      - {series: 'jobsizer_feed_missing_paths{instance="new-schedd"}', values: 1x3 0x16}
    alert_rule_test:
      - alertname: JobsizerAgentCutOff
        eval_time: 4m
      - alertname: JobsizerAgentCutOff
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: cut-off, severity: warning}
            exp_annotations: {summary: The agent at cut-off gets no current advice.}
      - alertname: JobsizerFeedPathMissing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: mistyped, severity: warning}
            exp_annotations: {summary: "mistyped follows a path that does not exist, or that it cannot read."}
