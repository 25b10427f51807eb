import{Et as e,H as o,I as c,Pn as r,Tt as i,Ut as a,_,dr as s,f,g,hr as u,m,n,st as p,wt as d,x,yt as l}from"./index-CGd-nyPS.js";import{t}from"./Review-Z8CWIg0G.js";import{t as v}from"./SaveBar-B4JVMVeI.js";import{t as y}from"./YamlEditor-fUr9X1CW.js";var b=u(s(),1),h=r(),S={profile:{list:`/profiles`,title:`Profiles`,right:`publish`,role:`author`,blank:`apiVersion: slipway.dev/v1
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
`}};function C(){return h.jsx(T,{kind:`profile`,name:e({from:`/edit/profile`}).name})}function w(){return h.jsx(T,{kind:`policy`,name:e({from:`/edit/policy`}).name})}function T({kind:e,name:r}){let{list:i,title:a,right:s,role:f,blank:u}=S[e],[n,x]=[p(e,r,u),o(s)];return h.jsx(m,{title:r??`New ${e}`,under:h.jsx(d,{to:i,children:a}),children:h.jsx(_,{query:n,children:o=>x?h.jsx(E,{kind:e,name:r,initial:o},r):r?h.jsx(c,{label:r,text:o}):h.jsxs(g,{children:[`Writing a `,e,` takes the role `,f,`.`]})})})}function E({kind:e,name:o,initial:c}){let r=n(`${e} ${o??``}`),_=r.value??c,[s,g]=b.useState(),[u,m]=b.useState(),p=i(),d=e=>{m(void 0),g(e)};return h.jsxs(h.Fragment,{children:[h.jsxs(f,{children:[h.jsx(y,{text:_,onChange:r.set,problems:u}),!s&&h.jsx(x,{problems:u})]}),h.jsx(v,{draft:r,children:h.jsx(a,{variant:`filled`,onClick:()=>void l(_).then(d),children:`Review the plan`})}),s&&h.jsx(t,{title:`Save the ${e}`,verb:`Save`,change:{files:[s]},onClose:()=>g(void 0),onProblems:m,onStarted:r.discard,onReleased:()=>void p({to:S[e].list})})]})}export{w as PolicyEditor,C as ProfileEditor};