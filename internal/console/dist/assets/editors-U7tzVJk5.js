import{L as e,Rt as _,bt as u,d,f,g,j as o,kn as p,l,mt as c,n,nt as r,or as i,s,ur as m,xt as h,yt as a}from"./index-zDJaHy3u.js";import{t}from"./Review-DhGieklZ.js";import{t as v}from"./SaveBar-5Q14vgqJ.js";import{t as y}from"./YamlEditor-BR2gsYr0.js";var b=m(i(),1),x=p(),S={profile:{list:`/profiles`,title:`Profiles`,right:`publish`,role:`author`,blank:`apiVersion: slipway.dev/v1
kind: ClusterProfile
metadata:
  name: prod
spec:
  time_zone: Europe/Oslo
# Its Secrets may follow, each after a line of ---.
`},policy:{list:`/policies`,title:`Rollout policies`,right:`policy`,role:`policy`,blank:`apiVersion: slipway.dev/v1
kind: RolloutPolicy
metadata:
  name: default
spec:
  waves:
    - {name: canary, selector: {matchLabels: {env: dev}}, soak: 10m}
    - {name: rest, batch: 25%, approval: manual}
`}};function C(){return x.jsx(T,{kind:`profile`,name:h({from:`/edit/profile`}).name})}function w(){return x.jsx(T,{kind:`policy`,name:h({from:`/edit/policy`}).name})}function T({kind:_,name:u}){let{list:g,title:p,right:c,role:n,blank:i}=S[_],[s,m]=[r(_,u,i),e(c)];return x.jsx(l,{title:u??`New ${_}`,under:x.jsx(a,{to:g,children:p}),children:x.jsx(f,{query:s,children:e=>m?x.jsx(E,{kind:_,name:u,initial:e},u):u?x.jsx(o,{label:u,text:e}):x.jsxs(d,{children:[`Writing a `,_,` takes the role `,n,`.`]})})})}function E({kind:e,name:d,initial:f}){let o=n(`${e} ${d??``}`),p=o.value??f,[l,r]=b.useState(),[i,m]=b.useState(),h=u(),a=e=>{m(void 0),r(e)};return x.jsxs(x.Fragment,{children:[x.jsxs(s,{children:[x.jsx(y,{text:p,onChange:o.set,problems:i}),!l&&x.jsx(g,{problems:i})]}),x.jsx(v,{draft:o,children:x.jsx(_,{variant:`filled`,onClick:()=>void c(p).then(a),children:`Review the plan`})}),l&&x.jsx(t,{title:`Save the ${e}`,verb:`Save`,change:{files:[l]},onClose:()=>r(void 0),onProblems:m,onStarted:o.discard,onReleased:()=>void h({to:S[e].list})})]})}export{w as PolicyEditor,C as ProfileEditor};