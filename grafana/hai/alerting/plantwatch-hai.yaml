# Written by `plantwatch grafana`, which replaces this file when it is run again.
apiVersion: 1
groups:
- orgId: 1
  name: hai
  folder: plantwatch
  interval: 10s
  rules:
  - uid: pw-739b9d664d77-alarm
    title: 'hai: Plant alarm'
    condition: C
    data:
    - refId: A
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: A
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT max("score") FROM "plantwatch_active" WHERE "plant" = 'hai' AND $timeFilter GROUP BY "kind", "suspect"
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - -1
    dashboardUid: plantwatch-overview
    panelId: 2
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      plant: hai
      severity: '{{ if eq $$labels.kind "unfamiliar" }}warning{{ else }}critical{{ end }}'
    annotations:
      summary: 'hai: {{ $labels.kind }}. Check {{ $labels.suspect }} first.'
      link: '{{ reReplaceAll "/$" "" externalURL }}/d/plantwatch-overview?var-plant=hai'
      __dashboardUid__: plantwatch-overview
      __panelId__: '2'
  - uid: pw-739b9d664d77-late
    title: 'hai: Plant alarm in late data'
    condition: C
    data:
    - refId: A
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 120
        to: 0
      model:
        refId: A
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT count("state") FROM "plantwatch_health" WHERE "plant" = 'hai' AND "state" = 1 AND "shadow" = 0 AND ("lag" > 64 OR "lag" < -30) AND $timeFilter
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    dashboardUid: plantwatch-overview
    panelId: 2
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      plant: hai
      severity: critical
    annotations:
      summary: 'hai: an alarm is open, in data that is late or whose clock is wrong.'
      link: '{{ reReplaceAll "/$" "" externalURL }}/d/plantwatch-overview?var-plant=hai'
      __dashboardUid__: plantwatch-overview
      __panelId__: '2'
  - uid: pw-739b9d664d77-silent
    title: 'hai: Not watching'
    condition: C
    data:
    - refId: A
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 60
        to: 0
      model:
        refId: A
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT max("well") FROM (SELECT max("watching") AS "well" FROM "plantwatch_health" WHERE "plant" = 'hai' AND $timeFilter), (SELECT last("shadow") AS "well" FROM "plantwatch_health" WHERE "plant" = 'hai' AND time > now() - 2d)
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: lt
            params:
            - 1
    dashboardUid: plantwatch-health
    panelId: 1
    for: 30s
    noDataState: Alerting
    execErrState: Alerting
    isPaused: false
    labels:
      plant: hai
      severity: critical
    annotations:
      summary: 'hai: the watcher, its sources or the database are silent, so no alarm can be raised.'
      link: '{{ reReplaceAll "/$" "" externalURL }}/d/plantwatch-health?var-plant=hai'
      __dashboardUid__: plantwatch-health
      __panelId__: '1'
  - uid: pw-739b9d664d77-stale
    title: 'hai: Tags stale'
    condition: C
    data:
    - refId: A
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 60
        to: 0
      model:
        refId: A
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT min("stale_tags") FROM "plantwatch_health" WHERE "plant" = 'hai' AND "watching" = 1 AND "shadow" = 0 AND $timeFilter
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 0
    dashboardUid: plantwatch-health
    panelId: 7
    for: 4m
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      plant: hai
      severity: warning
    annotations:
      summary: 'hai: some tags have had no value for five minutes, so the checks that need them are blind.'
      link: '{{ reReplaceAll "/$" "" externalURL }}/d/plantwatch-health?var-plant=hai'
      __dashboardUid__: plantwatch-health
      __panelId__: '7'
  - uid: pw-739b9d664d77-backlog
    title: 'hai: Backlog growing'
    condition: C
    data:
    - refId: A
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 300
        to: 0
      model:
        refId: A
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT last("backlog") - first("backlog") + last("queued") - first("queued") FROM "plantwatch_health" WHERE "plant" = 'hai' AND "shadow" = 0 AND $timeFilter
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: B
        conditions:
        - evaluator:
            type: gt
            params:
            - 1000
    dashboardUid: plantwatch-health
    panelId: 11
    for: 5m
    noDataState: OK
    execErrState: KeepLast
    isPaused: false
    labels:
      plant: hai
      severity: warning
    annotations:
      summary: 'hai: results pile up faster than they are scored or delivered, so alarms may come late.'
      link: '{{ reReplaceAll "/$" "" externalURL }}/d/plantwatch-health?var-plant=hai'
      __dashboardUid__: plantwatch-health
      __panelId__: '11'
  - uid: pw-739b9d664d77-z
    title: 'hai: Z-score, any invariant'
    condition: C
    data:
    - refId: A
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: A
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT max("z") FROM "plantwatch_score" WHERE "plant" = 'hai' AND "detector" = 'ssr' AND $timeFilter GROUP BY "check"
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: D
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: D
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT min("watching") - max("shadow") FROM "plantwatch_health" WHERE "plant" = 'hai' AND $timeFilter
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: E
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: E
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: D
        reducer: last
    - refId: F
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: F
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: $B * ($E > 0)
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: F
        conditions:
        - evaluator:
            type: gt
            params:
            - 3.0
    dashboardUid: plantwatch-invariant
    panelId: 5
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: true
    labels:
      plant: hai
      severity: info
    annotations:
      summary: 'hai: {{ $labels.check }} does not fit its window. This is evidence, not a plant alarm.'
      link: '{{ reReplaceAll "/$" "" externalURL }}/d/plantwatch-invariant?var-plant=hai&var-detector=ssr&var-check={{ urlquery $labels.check }}'
      __dashboardUid__: plantwatch-invariant
      __panelId__: '5'
  - uid: pw-739b9d664d77-z-a710153358ed
    title: 'hai: Z-score of return-tank-balance'
    condition: C
    data:
    - refId: A
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: A
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT max("z") FROM "plantwatch_score" WHERE "plant" = 'hai' AND "detector" = 'ssr' AND "check" = 'return-tank-balance' AND $timeFilter GROUP BY "check"
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: D
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: D
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT min("watching") - max("shadow") FROM "plantwatch_health" WHERE "plant" = 'hai' AND $timeFilter
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: E
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: E
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: D
        reducer: last
    - refId: F
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: F
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: $B * ($E > 0)
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: F
        conditions:
        - evaluator:
            type: gt
            params:
            - 3.0
    dashboardUid: plantwatch-invariant
    panelId: 5
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: true
    labels:
      plant: hai
      severity: info
    annotations:
      summary: 'hai: {{ $labels.check }} does not fit its window. This is evidence, not a plant alarm.'
      link: '{{ reReplaceAll "/$" "" externalURL }}/d/plantwatch-invariant?var-plant=hai&var-detector=ssr&var-check={{ urlquery $labels.check }}'
      __dashboardUid__: plantwatch-invariant
      __panelId__: '5'
  - uid: pw-739b9d664d77-z-f871fd952b0c
    title: 'hai: Z-score of level-follows-setpoint'
    condition: C
    data:
    - refId: A
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: A
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT max("z") FROM "plantwatch_score" WHERE "plant" = 'hai' AND "detector" = 'ssr' AND "check" = 'level-follows-setpoint' AND $timeFilter GROUP BY "check"
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: D
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: D
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT min("watching") - max("shadow") FROM "plantwatch_health" WHERE "plant" = 'hai' AND $timeFilter
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: E
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: E
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: D
        reducer: last
    - refId: F
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: F
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: $B * ($E > 0)
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: F
        conditions:
        - evaluator:
            type: gt
            params:
            - 3.0
    dashboardUid: plantwatch-invariant
    panelId: 5
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: true
    labels:
      plant: hai
      severity: info
    annotations:
      summary: 'hai: {{ $labels.check }} does not fit its window. This is evidence, not a plant alarm.'
      link: '{{ reReplaceAll "/$" "" externalURL }}/d/plantwatch-invariant?var-plant=hai&var-detector=ssr&var-check={{ urlquery $labels.check }}'
      __dashboardUid__: plantwatch-invariant
      __panelId__: '5'
  - uid: pw-739b9d664d77-z-d7777bf8df4b
    title: 'hai: Z-score of level-valve-obeys'
    condition: C
    data:
    - refId: A
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: A
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT max("z") FROM "plantwatch_score" WHERE "plant" = 'hai' AND "detector" = 'ssr' AND "check" = 'level-valve-obeys' AND $timeFilter GROUP BY "check"
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: D
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: D
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT min("watching") - max("shadow") FROM "plantwatch_health" WHERE "plant" = 'hai' AND $timeFilter
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: E
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: E
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: D
        reducer: last
    - refId: F
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: F
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: $B * ($E > 0)
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: F
        conditions:
        - evaluator:
            type: gt
            params:
            - 3.0
    dashboardUid: plantwatch-invariant
    panelId: 5
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: true
    labels:
      plant: hai
      severity: info
    annotations:
      summary: 'hai: {{ $labels.check }} does not fit its window. This is evidence, not a plant alarm.'
      link: '{{ reReplaceAll "/$" "" externalURL }}/d/plantwatch-invariant?var-plant=hai&var-detector=ssr&var-check={{ urlquery $labels.check }}'
      __dashboardUid__: plantwatch-invariant
      __panelId__: '5'
  - uid: pw-739b9d664d77-z-5976cca70cd6
    title: 'hai: Z-score of level-valve-travel'
    condition: C
    data:
    - refId: A
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: A
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT max("z") FROM "plantwatch_score" WHERE "plant" = 'hai' AND "detector" = 'ssr' AND "check" = 'level-valve-travel' AND $timeFilter GROUP BY "check"
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: D
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: D
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT min("watching") - max("shadow") FROM "plantwatch_health" WHERE "plant" = 'hai' AND $timeFilter
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: E
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: E
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: D
        reducer: last
    - refId: F
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: F
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: $B * ($E > 0)
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: F
        conditions:
        - evaluator:
            type: gt
            params:
            - 3.0
    dashboardUid: plantwatch-invariant
    panelId: 5
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: true
    labels:
      plant: hai
      severity: info
    annotations:
      summary: 'hai: {{ $labels.check }} does not fit its window. This is evidence, not a plant alarm.'
      link: '{{ reReplaceAll "/$" "" externalURL }}/d/plantwatch-invariant?var-plant=hai&var-detector=ssr&var-check={{ urlquery $labels.check }}'
      __dashboardUid__: plantwatch-invariant
      __panelId__: '5'
  - uid: pw-739b9d664d77-z-c3f1ec20b186
    title: 'hai: Z-score of outflow-follows-setpoint'
    condition: C
    data:
    - refId: A
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: A
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT max("z") FROM "plantwatch_score" WHERE "plant" = 'hai' AND "detector" = 'ssr' AND "check" = 'outflow-follows-setpoint' AND $timeFilter GROUP BY "check"
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: D
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: D
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT min("watching") - max("shadow") FROM "plantwatch_health" WHERE "plant" = 'hai' AND $timeFilter
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: E
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: E
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: D
        reducer: last
    - refId: F
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: F
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: $B * ($E > 0)
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: F
        conditions:
        - evaluator:
            type: gt
            params:
            - 3.0
    dashboardUid: plantwatch-invariant
    panelId: 5
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: true
    labels:
      plant: hai
      severity: info
    annotations:
      summary: 'hai: {{ $labels.check }} does not fit its window. This is evidence, not a plant alarm.'
      link: '{{ reReplaceAll "/$" "" externalURL }}/d/plantwatch-invariant?var-plant=hai&var-detector=ssr&var-check={{ urlquery $labels.check }}'
      __dashboardUid__: plantwatch-invariant
      __panelId__: '5'
  - uid: pw-739b9d664d77-z-c3b20f43680f
    title: 'hai: Z-score of return-tank-balance-converted'
    condition: C
    data:
    - refId: A
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: A
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT max("z") FROM "plantwatch_score" WHERE "plant" = 'hai' AND "detector" = 'ssr' AND "check" = 'return-tank-balance-converted' AND $timeFilter GROUP BY "check"
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: D
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: D
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT min("watching") - max("shadow") FROM "plantwatch_health" WHERE "plant" = 'hai' AND $timeFilter
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: E
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: E
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: D
        reducer: last
    - refId: F
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: F
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: $B * ($E > 0)
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: F
        conditions:
        - evaluator:
            type: gt
            params:
            - 3.0
    dashboardUid: plantwatch-invariant
    panelId: 5
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: true
    labels:
      plant: hai
      severity: info
    annotations:
      summary: 'hai: {{ $labels.check }} does not fit its window. This is evidence, not a plant alarm.'
      link: '{{ reReplaceAll "/$" "" externalURL }}/d/plantwatch-invariant?var-plant=hai&var-detector=ssr&var-check={{ urlquery $labels.check }}'
      __dashboardUid__: plantwatch-invariant
      __panelId__: '5'
  - uid: pw-739b9d664d77-z-d14102a316f1
    title: 'hai: Z-score of turbine-acceleration'
    condition: C
    data:
    - refId: A
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: A
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT max("z") FROM "plantwatch_score" WHERE "plant" = 'hai' AND "detector" = 'ssr' AND "check" = 'turbine-acceleration' AND $timeFilter GROUP BY "check"
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: D
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: D
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT min("watching") - max("shadow") FROM "plantwatch_health" WHERE "plant" = 'hai' AND $timeFilter
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: E
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: E
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: D
        reducer: last
    - refId: F
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: F
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: $B * ($E > 0)
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: F
        conditions:
        - evaluator:
            type: gt
            params:
            - 3.0
    dashboardUid: plantwatch-invariant
    panelId: 5
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: true
    labels:
      plant: hai
      severity: info
    annotations:
      summary: 'hai: {{ $labels.check }} does not fit its window. This is evidence, not a plant alarm.'
      link: '{{ reReplaceAll "/$" "" externalURL }}/d/plantwatch-invariant?var-plant=hai&var-detector=ssr&var-check={{ urlquery $labels.check }}'
      __dashboardUid__: plantwatch-invariant
      __panelId__: '5'
  - uid: pw-739b9d664d77-z-f64c97511b2c
    title: 'hai: Z-score of turbine-speed-change'
    condition: C
    data:
    - refId: A
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: A
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT max("z") FROM "plantwatch_score" WHERE "plant" = 'hai' AND "detector" = 'ssr' AND "check" = 'turbine-speed-change' AND $timeFilter GROUP BY "check"
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: A
        reducer: last
    - refId: D
      datasourceUid: plantwatch
      relativeTimeRange:
        from: 124
        to: 0
      model:
        refId: D
        datasource:
          type: influxdb
          uid: plantwatch
        query: SELECT min("watching") - max("shadow") FROM "plantwatch_health" WHERE "plant" = 'hai' AND $timeFilter
        rawQuery: true
        resultFormat: time_series
        alias: value
    - refId: E
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: E
        datasource:
          type: __expr__
          uid: __expr__
        type: reduce
        expression: D
        reducer: last
    - refId: F
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: F
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: $B * ($E > 0)
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        datasource:
          type: __expr__
          uid: __expr__
        type: threshold
        expression: F
        conditions:
        - evaluator:
            type: gt
            params:
            - 3.0
    dashboardUid: plantwatch-invariant
    panelId: 5
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    isPaused: true
    labels:
      plant: hai
      severity: info
    annotations:
      summary: 'hai: {{ $labels.check }} does not fit its window. This is evidence, not a plant alarm.'
      link: '{{ reReplaceAll "/$" "" externalURL }}/d/plantwatch-invariant?var-plant=hai&var-detector=ssr&var-check={{ urlquery $labels.check }}'
      __dashboardUid__: plantwatch-invariant
      __panelId__: '5'
