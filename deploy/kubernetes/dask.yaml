apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata: {name: dask}
spec:
  scheduler:
    service:
      type: ClusterIP
      selector: {dask.org/cluster-name: dask, dask.org/component: scheduler}
      # The operator looks for these two names.
      ports:
        - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
        - {name: http-dashboard, protocol: TCP, port: 8787, targetPort: http-dashboard}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: scheffe
          args: [dask, scheduler, --host, "tls://0.0.0.0:8786", --no-dashboard, --dashboard-address, ":8787"]
          envFrom: [{configMapRef: {name: settings}}]
          ports:
            - {name: tcp-comm, protocol: TCP, containerPort: 8786}
            - {name: http-dashboard, protocol: TCP, containerPort: 8787}
          readinessProbe:
            httpGet: {path: /health, port: http-dashboard}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: certificates, mountPath: /etc/scheffe, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: certificates, secret: {secretName: certificates}}
        - {name: tmp, emptyDir: {}}
  worker:
    replicas: 2
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: scheffe
          args:
            [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "2", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: storage, optional: true}}]
          # Unless it is set here, the operator gives a tcp:// address.
          env: [{name: DASK_SCHEDULER_ADDRESS, value: "tls://dask-scheduler:8786"}]
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: certificates, mountPath: /etc/scheffe, readOnly: true}
            - {name: data, mountPath: /data, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: certificates, secret: {secretName: certificates}}
        - {name: data, persistentVolumeClaim: {claimName: data}}
        - {name: tmp, emptyDir: {}}
