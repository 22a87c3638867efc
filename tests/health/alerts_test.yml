rule_files:
  - ../../conf/sharedio-alerts.yml
tests:
  - name: a port that is down alerts, unless it is unused or its reset is planned
    interval: 1m
    input_series:
      - {series: 'sharedio_port_active{instance="n1",device="a"}', values: 0+0x20}
      - {series: 'sharedio_port_used{instance="n1",device="a"}', values: 1+0x20}
      - {series: 'sharedio_port_active{instance="n1",device="b"}', values: 0+0x20}
      - {series: 'sharedio_port_used{instance="n1",device="b"}', values: 0+0x20}
      - {series: 'sharedio_reset_planned{instance="n1"}', values: 0+0x20}
      - {series: 'sharedio_port_active{instance="n2",device="a"}', values: 0+0x20}
      - {series: 'sharedio_port_used{instance="n2",device="a"}', values: 1+0x20}
      - {series: 'sharedio_reset_planned{instance="n2"}', values: 1+0x20}
    promql_expr_test:
      - expr: count by (alertname, instance, device) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="SharedioPortDown",instance="n1",device="a"}', value: 1}
  - name: a dead subnet manager is one alert, however many nodes see it
    interval: 1m
    input_series:
      - {series: 'sharedio_manager_answers{instance="n1"}', values: 0+0x20}
      - {series: 'sharedio_manager_answers{instance="n2"}', values: 0+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="SharedioManagerSilent"}', value: 1}

  - name: unprotected trays are one alert at once, and a dead sharedioctld is another
    interval: 1m
    input_series:
      - {series: 'sharedio_protected{tray="n2"}', values: 1 0 0 0}
      - {series: 'sharedio_protected{tray="n4"}', values: 1 0 0 0}
      - {series: 'sharedio_problem{code="failed",nodes="n6,n5"}', values: _ 1 1 1}
      - {series: 'up{job="sharedioctld"}', values: 1 1 1 1 0+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 0m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="SharedioUnprotected"}', value: 1}
          - {labels: '{alertname="SharedioClaimNeedsHelp"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="SharedioNotWatched"}', value: 1}
