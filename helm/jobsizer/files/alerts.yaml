# A Prometheus rule file, which the chart also uses as its PrometheusRule.
# It expects the scrape jobs "jobsizer" and "jobsizer-agent". docs/runbook.md has an entry for each alert.
groups:
  - name: jobsizer
    rules:
      - alert: JobsizerDown
        # A pod that is gone has no `up` series at all.
        expr: max by (job, namespace) (up{job="jobsizer"}) == 0 or absent(up{job="jobsizer"})
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No replica of jobsizer answers.

      - alert: JobsizerOwnsNoPartitions
        # A replica that loses Kafka gives up its partitions.
        expr: sum by (job, namespace) (jobsizer_partitions) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No replica owns a partition, so no advice is published.

      - alert: JobsizerInputStale
        # One replica may own only quiet partitions.
        expr: min by (job, namespace) (jobsizer_newest_record_age_seconds) > 3600
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The newest job record is more than an hour old.

      - alert: JobsizerStalled
        expr: jobsizer_loop_silence_seconds > 60
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The {{ $labels.role }} at {{ $labels.instance }} has stopped moving.

      - alert: JobsizerLagging
        # A replay is lag too, and has its own alert.
        expr: |
          sum by (job, namespace, role) (
            jobsizer_consumer_lag_records unless ignoring (role) jobsizer_replay_partitions > 0
          ) > 100000
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The {{ $labels.role }} is more than 100,000 records behind.

      - alert: JobsizerRejectingRecords
        expr: |
          sum by (job, namespace) (rate(jobsizer_records_total{outcome="rejected"}[15m]))
            / sum by (job, namespace) (rate(jobsizer_records_total[15m])) > 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of job records are rejected."

      - alert: JobsizerLosingRejects
        expr: increase(jobsizer_rejects_lost_total[1h]) > 0
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.instance }} cannot note bad records in the rejects topic."

      - alert: JobsizerReplayStuck
        # A long replay is fine while it advances.
        expr: jobsizer_ready == 0 unless delta(jobsizer_replay_remaining_records[5m]) < 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is not ready, and is getting no closer."

      - alert: JobsizerEvictingTasks
        expr: increase(jobsizer_tasks_evicted_total[1h]) > 0
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.instance }} has reached window.max_tasks, and forgets tasks."

      - alert: JobsizerTunedJobsOverrun
        # The policy aims at 1% or less. The count keeps a handful of jobs from raising the alert.
        expr: |
          (sum by (job, namespace) (increase(jobsizer_tuned_job_overruns_total[1h])) >= 10)
            / sum by (job, namespace) (increase(jobsizer_tuned_jobs_total{resource="wall_time"}[1h])) > 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of tuned jobs run longer than advised."

      - alert: JobsizerTunedJobsKilled
        expr: |
          (sum by (job, namespace, resource) (increase(jobsizer_tuned_job_kills_total[1h])) >= 10)
            / sum by (job, namespace, resource) (increase(jobsizer_tuned_jobs_total[1h])) > 0.02
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of jobs with tuned {{ $labels.resource }} are killed for it."

      - alert: JobsizerTunedJobsHeldOften
        # Not a share of finished jobs alone: while jobs stay on hold, none may finish.
        expr: |
          sum by (job, namespace, resource) (increase(jobsizer_tuned_job_holds_total[1h])) >= 10
            and sum by (job, namespace, resource) (increase(jobsizer_tuned_job_holds_total[1h]))
              > 0.1 * sum by (job, namespace, resource) (increase(jobsizer_tuned_jobs_total[1h]))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Many jobs with tuned {{ $labels.resource }} are put on hold for it.

      - alert: JobsizerTunedJobsLoseAttempts
        # A ladder plans to lose up to policy.max_retry_share of first attempts, 8% by default.
        expr: |
          (sum by (job, namespace) (increase(jobsizer_tuned_job_lost_attempts_total[1h])) >= 10)
            / max by (job, namespace) (sum by (job, namespace, resource) (increase(jobsizer_tuned_jobs_total[1h]))) > 0.2
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Attempts lost at a limit are {{ $value | humanizePercentage }} of the tuned jobs that finish."

      - alert: JobsizerTunedJobsRescued
        # From the records, so it needs no scrape of the agents.
        expr: |
          (sum by (job, namespace) (increase(jobsizer_tuned_job_rescues_total[1h])) >= 10)
            / max by (job, namespace) (sum by (job, namespace, resource) (increase(jobsizer_tuned_jobs_total[1h]))) > 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of tuned jobs finish only after a rescue."

      - alert: JobsizerRescuesHigh
        # Where a rescue is the ladder's retry, some are planned.
        expr: |
          sum without (resource) (increase(jobsizer_agent_rescues_total[1h])) > 10
            and sum without (resource) (increase(jobsizer_agent_rescues_total[1h]))
              > 0.2 * increase(jobsizer_agent_jobs_edited_total[1h])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The agent at {{ $labels.instance }} has to rescue many of the jobs that it edits.

      - alert: JobsizerTunedJobsHeld
        expr: jobsizer_agent_held_jobs > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} edited jobs at {{ $labels.instance }} are on hold at a limit, and stay there."

      - alert: JobsizerAgentSilent
        expr: |
          up{job="jobsizer-agent"} == 0
            or time() - jobsizer_agent_last_sweep_timestamp_seconds > 900
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The agent at {{ $labels.instance }} is down, or has stopped sweeping.

      - alert: JobsizerAgentFailing
        expr: |
          sum without (result) (increase(jobsizer_agent_sweeps_total{result="failed"}[15m]))
            > sum without (result) (increase(jobsizer_agent_sweeps_total{result="ok"}[15m]))
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Most sweeps of the agent at {{ $labels.instance }} fail.

      # A gap that is found at the start may be there at the first scrape, where `increase` misses it.
      - alert: JobsizerFeedGap
        expr: |
          increase(jobsizer_feed_gaps_total[1h]) > 0
            or (jobsizer_feed_gaps_total > 0 and time() - process_start_time_seconds < 3600)
        labels:
          severity: warning
        annotations:
          summary: The feed at {{ $labels.instance }} may have lost job records.

      - alert: JobsizerFeedStalled
        expr: |
          up{job="jobsizer-feed"} == 0
            or time() - jobsizer_feed_caught_up_timestamp_seconds > 300
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The feed at {{ $labels.instance }} is down, or cannot reach Kafka.
