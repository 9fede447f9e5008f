# All that a controller may do, and only in its own namespace. It reads no Secret.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gc-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gc-controller
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, get, list, watch]
  # For `peek`, and to tell when a session is idle.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # For nudges and `attach`. A WebSocket opens with a GET, and may be checked as a `create` too.
  - apiGroups: [""]
    resources: [pods/attach]
    verbs: [create, get]
  # The namespace's UID tells this cluster from any other that a kubeconfig may point to.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gc-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: gc-controller
subjects:
  - kind: ServiceAccount
    name: gc-controller
