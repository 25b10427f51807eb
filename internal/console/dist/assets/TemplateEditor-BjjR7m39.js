import{$t as e,Dt as t,Et as v,F,In as i,Rt as a,Tt as o,Wt as s,_r as c,b,bt as u,ct as f,d,dt as y,g,h,k,mt as _,n,p,pr as l,xt as x,zt as S}from"./index-CNoQWfES.js";import{t as C}from"./Bench-cv70O1wZ.js";import{t as w}from"./source-IA04UWpR.js";import{n as T,r,t as D}from"./usePreview-BrfuFUPm.js";import{t as O}from"./values-DOVAc4kZ.js";import{t as m}from"./Review-Bu8FxYHM.js";import{t as A}from"./SaveBar-DBpaGiPH.js";var j=c(l(),1),M=`apiVersion: slipway.dev/v1
kind: Template
metadata:
  name: starter
spec:
  version: 1
  comment: A namespace for one team, with a quota
  parameters:
    - key: team
      type: string
      title: Team
      description: Also the name of the **namespace**.
      span: 2
      default: shop
    - key: pods
      type: number
      title: Most pods
      span: 2
      min: 1
      default: 20
  groups:
    - name: team
      body: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: {{ .team }}
        ---
        apiVersion: v1
        kind: ResourceQuota
        metadata:
          name: team
          namespace: {{ .team }}
        spec:
          hard:
            pods: {{ .pods | quote }}
`,N=i();function P(){let{name:e,version:v}=t({from:`/edit/template`}),[i,a]=[f(`template`,e,M,Number(v??0)),y()],s=1+Math.max(0,...(a.data??[]).filter(({metadata:t})=>t.name===e).map(({spec:e})=>e.version)),c=e?`template ${e} from ${new w(i.data??``).textAt([`spec`,`version`])}`:`template`,b=F(`publish`);return N.jsx(p,{title:e?`New version of ${e}`:`New template`,under:e?N.jsx(o,{to:`/templates/$name`,params:{name:e},children:e}):N.jsx(o,{to:`/templates`,children:`Templates`}),children:b?N.jsx(g,{query:a,children:t=>N.jsx(g,{query:i,children:v=>N.jsx(E,{id:c,initial:e?new w(v).with([`spec`,`version`],String(s)).with([`spec`,`comment`],``).text:v,templates:t},c)})}):N.jsx(h,{children:`Writing a template takes the role author.`})})}function E({id:t,initial:F,templates:i}){let o=n(t),c=o.value??F,[b,f]=j.useState({}),[y,h]=j.useState({}),[k,p]=j.useState(),[l,S]=j.useState(),M=v(),P=T({text:c,values:O(b,k),searches:y},async({text:e,values:t,searches:v},F)=>{let i={apiVersion:`slipway.dev/v1`,kind:`Cluster`,metadata:{name:`sample`},spec:{template:{name:`draft`,version:1},values:t}};return x(_.POST(`/v1/previews/cluster`,{signal:F,body:{cluster:i,searches:v,draft:await u(e)}}))}),E=P.data?.entries??void 0;E&&E!==k&&p(E);let L=new w(c).textAt([`metadata`,`name`]),R=i.some(({metadata:e,status:t})=>e.name===L&&t.clusters>0),z=e=>()=>void u(c).then(t=>S({file:t,publish:e}));return N.jsxs(N.Fragment,{children:[N.jsxs(`div`,{className:`split`,children:[N.jsx(C,{text:c,onChange:o.set,schema:`parameters`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1},{label:`Version`,path:[`spec`,`version`],span:1},{label:`What this version changes`,path:[`spec`,`comment`],span:2}],preview:P.data}),N.jsx(d,{title:`Preview`,children:N.jsx(g,{query:P,children:t=>N.jsxs(a,{defaultValue:`form`,children:[N.jsxs(a.List,{mb:`md`,children:[N.jsx(a.Tab,{value:`form`,children:`Form`}),N.jsx(a.Tab,{value:`manifests`,children:`Manifests`})]}),N.jsxs(a.Panel,{value:`form`,children:[!t.entries?.length&&N.jsx(e,{c:`dimmed`,children:`There are no fields to show.`}),N.jsx(r,{entries:t.entries??[],values:b,errors:D(t),onChange:({key:e},t)=>f({...b,[e]:t}),onSearch:(e,t)=>h({...y,[e]:t})})]}),N.jsx(a.Panel,{value:`manifests`,children:N.jsx(I,{preview:t})})]})})})]}),N.jsxs(A,{draft:o,children:[N.jsx(s,{variant:`filled`,onClick:z(!0),children:`Publish…`}),R&&N.jsx(s,{onClick:z(!1),children:`What would this draft do to the fleet?`})]}),l&&(l.publish?N.jsx(m,{title:`Publish ${L}`,verb:`Publish`,change:{files:[l.file]},onClose:()=>S(void 0),onStarted:o.discard,onReleased:()=>void M({to:`/templates/$name`,params:{name:L}})}):N.jsx(m,{title:`If all its clusters moved to this draft`,change:{files:[l.file],upgrade:{}},onClose:()=>S(void 0)}))]})}function I({preview:t}){return N.jsxs(S,{gap:`xs`,children:[N.jsx(e,{c:`dimmed`,children:t.sections?`For a cluster named sample, with the values in the form.`:`They appear once the template has a body, and neither it nor the form has an error.`}),N.jsx(b,{problems:t.problems?.map(e=>({...e,cluster:void 0}))}),t.sections?.map(({name:e,yaml:t})=>N.jsx(k,{label:e,text:`# ${e}
${t}`},e))]})}export{P as TemplateEditor};